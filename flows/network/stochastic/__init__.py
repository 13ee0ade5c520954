"""Float perceptrons with sigmoid layers, on the integral stochastic engine."""
