"""Users' data becomes checked arrays here, once."""
