"""What the models with a vector for each customer and product share."""
