"""`sweep`: many designs from one spec, and the best of them."""
