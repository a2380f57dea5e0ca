"""Made-up shops whose truth is known."""
