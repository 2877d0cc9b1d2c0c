"""The fleets that have parameter servers."""
