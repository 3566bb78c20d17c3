"""The machinery behind `ordinal_native.dask`."""
