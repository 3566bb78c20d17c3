"""What `ordinal_native.plot` and `ordinal_native.diagnostics` are built from."""
