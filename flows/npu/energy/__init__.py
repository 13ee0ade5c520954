"""An NPU's energy: `measurement` takes it from the gates, and `model` estimates it without them."""
