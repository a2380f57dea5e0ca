"""Variational inference: a local step on each shard, summed moments, then a global step.

Customer i makes trips b = 1, 2, …, and each purchase y has a motivation z out of M:

    y | z     ~ Categorical(φ_z)              z ~ Categorical(softmax(α_ib))
    α_ib[m]   ~ Normal(mean_ib[m], 1/τ_m)     κ_i ~ Normal(μ_κ, inverse(Λ_κ))
    mean_i1   = δ + δ_κ κ_i + δ_β β x_i1 + δ_γ γ w_i          on a first trip
    mean_ib   = ρ α_i,b−1 + κ_i + β x_ib + γ w_i               on later trips

The family is mean-field. q(α_ib) is a diagonal normal with mean μ and variance s, and E[log Σ exp α] is bounded
by log Σ exp(μ + s/2). q(z) is never stored: it is always the best one for the rest of the state.
"""
