"""The maths: NumPy in, NumPy out."""
