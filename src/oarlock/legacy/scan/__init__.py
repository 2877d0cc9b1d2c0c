"""Reads a repository without running, importing or changing any of it. `report.scan` is the way in."""
