"""What goes together, and what comes next."""
