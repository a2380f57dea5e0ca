"""Saved shops: folders of JSON, Parquet and NumPy files."""
