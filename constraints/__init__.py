"""Timing constraints and floorplan settings."""
