"""Geometry of boxes and polygons."""
