"""The links, the likelihood, and Newton's method for the thresholds."""
