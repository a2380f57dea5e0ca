"""Parquet files, read by a cluster's workers."""
