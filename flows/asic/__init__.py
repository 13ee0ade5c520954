"""Standard-cell flows."""
