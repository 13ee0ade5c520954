"""Networks on the NPU."""
