"""The engine in the terms of the authors' ULSDPB package: its start, its priors and the arrays of its states."""

import numpy as np

Arrays = dict[str, np.ndarray]

FIXED = np.empty(0)
"""Stands for a parameter of a factor that the variant fixes, where the original package pickles None."""
