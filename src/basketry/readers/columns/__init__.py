"""A table's columns: which plays which role, and its values as ids, numbers and times."""
