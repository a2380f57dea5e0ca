"""Products that a customer has never bought."""
