"""Users' data becomes checked arrays."""
