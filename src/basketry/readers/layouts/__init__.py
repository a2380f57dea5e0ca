"""Exports that are not one plain long table. Each file here turns one kind into a `Layout`."""
