"""Wherever a table is kept: text, workbooks, Parquet, frames, folders and PostgreSQL."""
