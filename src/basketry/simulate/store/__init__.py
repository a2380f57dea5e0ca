"""A store drawn from the motivation model."""
