"""What `verify` gives an NPU: seeded random networks, raw commands, and programs that must fail."""
