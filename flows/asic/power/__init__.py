"""Energy from the switching of synthesised gates."""
