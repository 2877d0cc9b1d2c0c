"""Tensors as text, laid out as Paddle 2 prints them."""

import dataclasses

import numpy as np

_GAP = "..."


@dataclasses.dataclass
class PrintOptions:
    precision: int = 8
    threshold: int = 1000  # a tensor with more elements shows only the ends of each axis
    edgeitems: int = 3
    sci_mode: bool = False
    linewidth: int = 80


options = PrintOptions()


def _text(number: np.generic) -> str:
    if not isinstance(number, np.floating):
        return f"{number.item()}"
    if options.sci_mode:
        return f"{number.item():.{options.precision}e}"
    return f"{number.item():.0f}." if np.ceil(number) == number else f"{number.item():.{options.precision}f}"


def _ends(size: int) -> list[int | None]:
    """The positions at the two ends of an axis, with None for the gap between them."""
    edge = options.edgeitems
    return [*range(size)] if size <= 2 * edge else [*range(edge), None, *range(size - edge, size)]


def format_array(array: np.ndarray, indent: int) -> str:
    """The nested brackets alone, for text that starts `indent` columns into its line."""
    if not array.size:
        return "[]"
    # The corners decide the width of a column, even where everything is shown.
    corners = array[np.ix_(*([at for at in _ends(size) if at is not None] for size in array.shape))].reshape(-1)
    width = max((len(_text(each)) for each in corners), default=0)
    has_signs = bool((corners.real < 0).any())

    def cell(number: np.generic) -> str:
        text = _text(number)
        return (" " * (has_signs and len(text) < width and not number.real < 0) + text).ljust(width)

    def nested(part: np.ndarray, column: int) -> str:
        if not part.ndim:
            return cell(part.flat[0])
        shown = _ends(len(part)) if array.size > options.threshold else range(len(part))
        items = [_GAP if at is None else nested(part[at, ...], column + 1) for at in shown]
        if part.ndim == 1:
            count = max((options.linewidth - column) // (width + 2), 1)
            items = [", ".join(items[start : start + count]) for start in range(0, len(items), count)]
        line_break = "\n" * max(part.ndim - 1, 1) + " " * (column + 1)
        return f"[{f',{line_break}'.join(items)}]"

    return nested(array, indent)
