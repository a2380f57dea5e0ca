"""BPRH: Bayesian personalised ranking for heterogeneous implicit feedback (Qiu et al., 2018)."""
