"""Ratings, real or counted from purchases, by matrix factorisation with biases."""
