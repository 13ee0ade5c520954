"""What the NPU must do, and the means to run it."""
