"""The published priors, under the keys of prior.npz. A key that ends in `_a` is a log-normaliser."""

import numpy as np
from scipy.special import gammaln, multigammaln

from basketry.motivations.inference.dynamics import SCALED, Dynamics
from basketry.motivations.published import FIXED, Arrays
from basketry.motivations.published.expfam import gamma_v, mvn, normal_v, wishart
from basketry.motivations.published.factors import free_factors


def prior_arrays(prior: Dynamics, n_items: int) -> Arrays:
    m, n, v = prior.layout.n_motivations, prior.tastes.degrees, prior.tastes.scale
    phi, shapes = np.full((n_items, m), 1 / n_items), np.full(m, prior.tau_shape)
    factors: dict[str, dict] = {
        "phi": {"alpha": phi, "eta": phi, "a": np.full(m, n_items * gammaln(1 / n_items))},
        "tau_alpha": {
            "alpha": shapes,
            "beta": prior.tau_rates,
            "eta": gamma_v.map_from_alpha_beta_to_eta(shapes, prior.tau_rates),
            "a": 0.0,
        },
        "mu_kappa": _standard(m),
        "lambda_kappa": {
            "n": int(n),
            "v": v,
            "eta": wishart.map_from_n_v_to_eta(n, v),
            "a": n / 2 * np.linalg.slogdet(2 * v)[1] + multigammaln(n / 2, m),
        },
        "delta": _independent(np.zeros(m)),
    }
    for name in "beta", "gamma", "rho":
        size = prior.mean_of(name).shape[1]
        factors[name] = _standard(size) | {"lambda": np.eye(size)}
    factors |= {f"delta_{name}": _independent(np.ones(1)) for name in SCALED}
    free = free_factors(prior)
    return {
        f"{name}_{key}": np.asarray(value) if name in free else FIXED
        for name, parameters in factors.items()
        for key, value in parameters.items()
    }


def _standard(size: int) -> dict:
    mean, covariance = np.zeros(size), np.eye(size)
    return {"mu": mean, "sigma": covariance, "eta": mvn.map_from_mu_cov_to_eta(mean, covariance), "a": 0.0}


def _independent(means: np.ndarray) -> dict:
    eta = normal_v.map_from_mu_sigma_sq_to_eta(means, 1)
    return {"mu": means, "sigma_sq": np.ones(len(means)), "eta": eta, "a": means @ means / 2}
