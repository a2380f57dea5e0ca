"""Does a model beat counting? Metrics, baselines, and the test that sets them side by side."""
