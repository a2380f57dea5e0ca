"""Purchases that follow from known similarities between products."""
