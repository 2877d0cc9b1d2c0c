"""Polygons on the host: how much they overlap, and which pixels they cover."""

import numpy as np

from oarlock.kernels.sequence.ragged import ranges

_FINE = 5  # COCO traces outlines on a grid this much finer than the mask
_WORKSPACE = 2**18  # numbers in each temporary array, roughly


def _areas(polygons: np.ndarray) -> np.ndarray:
    x, y = polygons[:, ::2].astype(float), polygons[:, 1::2].astype(float)
    return np.abs((x * np.roll(y, -1, 1) - y * np.roll(x, -1, 1)).sum(1)) / 2


def _shared_areas(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Cuts each pair into upright strips in which no edges end or meet, and measures each strip down its middle."""
    corners = a.shape[1] // 2
    starts = np.hstack([a, b]).astype(float).reshape(len(a), 2, corners, 2)
    (x, y), (run, rise) = (
        each.reshape(len(a), -1, 2).transpose(2, 0, 1) for each in (starts, np.roll(starts, -1, 2) - starts)
    )
    slope = np.divide(rise, run, out=np.zeros_like(run), where=run != 0)
    level, (first, second) = y - slope * x, np.triu_indices(2 * corners, 1)
    angle = slope[:, first] - slope[:, second]
    meetings = np.divide(level[:, second] - level[:, first], angle, out=np.zeros_like(angle), where=angle != 0)
    cuts = np.sort(np.hstack([x, meetings]).clip(x.min(1, keepdims=True), x.max(1, keepdims=True)), 1)
    middles = (cuts[:, 1:, None] + cuts[:, :-1, None]) / 2
    crossed = (x[:, None] < middles) != ((x + run)[:, None] < middles)
    heights = (slope[:, None] * middles + level[:, None]) * crossed
    order = heights.argsort(2)
    # Going down, each crossing of the first polygon flips one bit, and each of the second another.
    inside = np.bitwise_xor.accumulate(np.take_along_axis(crossed, order, 2) * (1 + order // corners), 2) == 3
    return ((np.diff(np.take_along_axis(heights, order, 2)) * inside[..., :-1]).sum(2) * np.diff(cuts)).sum(1)


def paired_overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of each row of `a` with the same row of `b`. The polygons need not be convex."""
    a_area, b_area, result = _areas(a), _areas(b), np.zeros(len(a), a.dtype)
    solid, step = np.flatnonzero(a_area * b_area > 0), max(_WORKSPACE // a.shape[1] ** 3, 1)
    for rows in (solid[start : start + step] for start in range(0, len(solid), step)):
        shared = _shared_areas(a[rows], b[rows])
        result[rows] = shared / (a_area[rows] + b_area[rows] - shared)
    return result


def overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The IoU matrix of the polygons in `a` and `b`."""
    near, result = np.ones((len(a), len(b)), bool), np.zeros((len(a), len(b)), a.dtype)
    for axis in (0, 1):
        p, q = a[:, axis::2], b[:, axis::2]
        near &= (p.min(1)[:, None] < q.max(1)) & (p.max(1)[:, None] > q.min(1))
    rows, columns = np.nonzero(near)
    result[rows, columns] = paired_overlaps(a[rows], b[columns])
    return result


def covered(points: np.ndarray, size: int) -> np.ndarray:
    """Rasterizes a polygon to a [size, size] mask, with COCO's rounding."""
    starts = (points.astype(float) * _FINE + 0.5).astype(np.int64)
    ends = np.roll(starts, -1, 0)
    spans = np.abs(ends - starts)
    steps, along = spans.max(1), (spans[:, 0] < spans[:, 1]).astype(int)
    backwards = (starts > ends)[np.arange(len(starts)), along]
    # Each edge is measured from its lower end, so that it rounds alike in either direction.
    origins = np.where(backwards[:, None], ends, starts)
    slopes = (np.where(backwards[:, None], starts, ends) - origins) / np.maximum(steps, 1)[:, None]
    edge, step = np.repeat(np.arange(len(starts)), steps + 1), ranges(np.zeros_like(steps), steps + 1)
    step = np.where(backwards[edge], steps[edge] - step, step)
    exact = origins[edge] + slopes[edge] * step[:, None]
    outline = np.where(along[edge, None] == (0, 1), exact, exact + 0.5).astype(np.int64)

    # Below each place where the outline crosses the middle of a column, inside and outside change places.
    before, after = outline[:-1], outline[1:]
    columns, phase = np.divmod(np.where(after[:, 0] < before[:, 0], after[:, 0], after[:, 0] - 1), _FINE)
    crossing = (before[:, 0] != after[:, 0]) & (phase == _FINE // 2) & (columns >= 0) & (columns < size)
    rows = np.ceil(np.clip((np.minimum(before, after)[:, 1] + 0.5) / _FINE - 0.5, 0, size)).astype(np.int64)
    changes = np.bincount((columns * size + rows)[crossing], minlength=size * size)[: size * size]
    return (changes.cumsum() % 2 == 1).reshape(size, size).T
