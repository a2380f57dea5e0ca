"""What goes with a product or a cart: the affinity part of a shop."""
