"""From candidates and their signals to calibrated chances."""
