"""The kinds of fitted model, as data."""
