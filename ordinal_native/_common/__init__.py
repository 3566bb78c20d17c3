"""What every other folder may use: types, messages, pickling, and sums over workers."""
