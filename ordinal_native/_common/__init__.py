"""Basics for every other folder: array types, warnings, and stable names for pickles."""
