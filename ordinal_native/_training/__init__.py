"""From a checked `Problem` to a fitted model."""
