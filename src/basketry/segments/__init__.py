"""Kinds of customer, by what they buy."""
