"""Setting a new export against the sales that a shop has, so that nothing counts twice."""
