"""A sweep of NPUs: many candidates screened by estimates, and the best of them built."""
