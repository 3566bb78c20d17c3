"""y as users give it: labels, ranges and numbers, and their levels."""
