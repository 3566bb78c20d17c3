"""X as users give it, and its encoding as numbers."""
