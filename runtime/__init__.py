"""What runs a compiled network on a device: a C library in `c/`, and a Python driver that needs only NumPy."""
