"""Polygons on the host: how much they overlap, and which pixels they cover."""

import numpy as np

from oarlock.kernels.ragged import ranges

_FINE = 5  # COCO traces outlines on a grid this much finer than the mask


def _edges(polygons: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each edge its left and right ends, its line and its direction; and each polygon's area."""
    x, y = polygons[:, ::2].astype(float), polygons[:, 1::2].astype(float)
    run, rise = np.roll(x, -1, 1) - x, np.roll(y, -1, 1) - y
    slope = np.divide(rise, run, out=np.zeros_like(run), where=run != 0)
    edges = np.stack([np.minimum(x, x + run), np.maximum(x, x + run), slope, y - slope * x, np.sign(run)])
    return edges, np.abs((run * (y + rise / 2)).sum(1))


def overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """[a, b]: intersection over union of polygons, convex or not, that do not cross themselves.

    A polygon is a signed sum of the regions below its edges. So an intersection is a signed sum over pairs of edges,
    in which all cancels but half of the area between the two.
    """
    (first, a_area), (second, b_area) = _edges(a), _edges(b)
    near = np.ones((len(a), len(b)), bool)
    for axis in (0, 1):
        p, q = a[:, axis::2], b[:, axis::2]
        near &= (p.min(1)[:, None] < q.max(1)) & (p.max(1)[:, None] > q.min(1))
    rows, columns = np.nonzero(near & (a_area[:, None] * b_area > 0))
    p, q = first[:, rows, :, None], second[:, columns, None, :]
    left, right = np.maximum(p[0], q[0]), np.minimum(p[1], q[1])
    start, end = ((p[2] - q[2]) * x + (p[3] - q[3]) for x in (left, right))
    both = np.abs(start) + np.abs(end)
    gap = both / 2 + np.divide(start * end, both, out=np.zeros_like(both), where=start * end < 0)
    shared = np.abs((gap * np.maximum(right - left, 0) * p[4] * q[4]).sum((1, 2))) / 2
    result = np.zeros(near.shape, a.dtype)
    result[rows, columns] = shared / (a_area[rows] + b_area[columns] - shared)
    return result


def covered(points: np.ndarray, size: int) -> np.ndarray:
    """[size, size]: the pixels inside a polygon, rounded as in COCO's masks."""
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
