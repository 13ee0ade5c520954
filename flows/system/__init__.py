"""Whole systems: networks through a shell, and projections with their memories."""
