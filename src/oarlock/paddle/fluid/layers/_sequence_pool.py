"""One row for each sequence."""

__all__: list[str] = []
