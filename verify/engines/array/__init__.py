"""What the references and drivers of `stream` and `parallel` share. This package is not an engine itself."""
