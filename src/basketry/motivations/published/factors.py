"""The global factors as published arrays: for each, its `eta`, its expectations and its −KL from the prior."""

import numpy as np
from scipy.special import digamma, gammaln

from basketry.motivations.inference.dynamics import SCALED, Dynamics, Spread
from basketry.motivations.published import FIXED, Arrays
from basketry.motivations.published.expfam import gamma_v, mvn, normal_v, wishart


def free_factors(dynamics: Dynamics) -> set[str]:
    """The global factors that the variant learns."""
    names = {"phi", "tau_alpha", *dynamics.spreads}
    if dynamics.has_tastes:
        names |= {"mu_kappa", "lambda_kappa"}
    return names | {f"delta_{name}" for name in SCALED if dynamics.has_carry_over}


def global_arrays(dynamics: Dynamics, counts: np.ndarray, kappa_sums: tuple[int, np.ndarray, np.ndarray]) -> Arrays:
    """`counts` are those of q(φ), and `kappa_sums` the number of customers, Σ E[κ] and Σ E[κ κᵀ]."""
    arrays = _phi(counts) | _tau(dynamics) | _tastes(dynamics, kappa_sums)
    for name in "beta", "gamma", "rho":
        arrays |= _rows(name, dynamics.mean_of(name), dynamics.spreads.get(name))
    if not dynamics.has_tastes:  # The original gives LDA_X one trip covariate, which is always zero.
        arrays |= _rows("beta", np.zeros((dynamics.layout.n_motivations, 1)), None)
    spread = dynamics.spreads.get("delta")
    arrays |= _normals("delta", dynamics.mean_of("delta")[:, 0], spread.variances[:, 0] if spread else np.zeros(1), 0)
    for name, mean, variance in zip(SCALED, dynamics.scale_means[2:], dynamics.scale_variances[2:], strict=True):
        arrays |= _normals(f"delta_{name}", mean, variance, 1)
    return arrays


def outer(means: np.ndarray) -> np.ndarray:
    """Each row's outer product with itself."""
    return means[..., :, None] * means[..., None, :]


def _phi(counts: np.ndarray) -> Arrays:
    prior = 1 / len(counts)
    eta = counts + prior
    log_phi = digamma(eta) - digamma(eta.sum(axis=0))
    negative_kl = (gammaln(eta) - gammaln(prior) - counts * log_phi).sum(axis=0) - gammaln(eta.sum(axis=0))
    return {"eta_q_phi": eta, "log_phi": log_phi, "negative_kl_q_p_phi": negative_kl}


def _tau(dynamics: Dynamics) -> Arrays:
    shape, log_rates = dynamics.tau_shape, np.log(dynamics.tau_rates)
    entropy = shape - log_rates + gammaln(shape) + (1 - shape) * digamma(shape)
    return {
        "eta_q_tau_alpha": gamma_v.map_from_alpha_beta_to_eta(shape, dynamics.tau_rates),
        "log_tau_alpha": digamma(shape) - log_rates,
        "tau_alpha": dynamics.tau,
        "negative_kl_q_p_tau_alpha": (entropy - dynamics.tau).sum(),
    }


def _tastes(dynamics: Dynamics, kappa_sums: tuple[int, np.ndarray, np.ndarray]) -> Arrays:
    tastes = dynamics.tastes
    terms = tastes.terms(*kappa_sums)
    arrays: dict = {
        "eta_q_mu_kappa": mvn.map_from_mu_cov_to_eta(tastes.mean, tastes.covariance),
        "mu_kappa": tastes.mean,
        "mu_kappa_outer": outer(tastes.mean) + tastes.covariance,
        "negative_kl_q_p_mu_kappa": terms["neg_kl_q_p_mu_kappa"],
        "eta_q_lambda_kappa": wishart.map_from_n_v_to_eta(tastes.degrees, tastes.scale),
        "lambda_kappa": tastes.precision,
        "log_det_lambda_kappa": tastes.log_determinant,
        "negative_kl_q_p_lambda_kappa": terms["neg_kl_q_p_lambda_kappa"],
    }
    if dynamics.has_tastes:
        return arrays
    return {key: FIXED if key.startswith("eta") else np.zeros_like(value) for key, value in arrays.items()}


def _rows(name: str, means: np.ndarray, spread: Spread | None) -> Arrays:
    eta, covariances, negative_kl = FIXED, np.zeros(1), np.zeros(len(means))
    if spread:
        eta = mvn.map_from_mu_precision_to_eta(means, Spread(spread.basis, 1 / spread.variances).covariances())
        covariances, negative_kl = spread.covariances(), _negative_kl(means, spread.variances).sum(axis=1)
    moments = {name: means, f"{name}_outer": outer(means) + covariances}
    return {f"eta_q_{name}": eta, **moments, f"negative_kl_q_p_{name}": negative_kl}


def _normals(name: str, means: np.ndarray, variances: np.ndarray, prior_mean: float) -> Arrays:
    eta, negative_kl = FIXED, np.zeros(())
    if variances.any():
        eta = normal_v.map_from_mu_sigma_sq_to_eta(means, variances)
        negative_kl = _negative_kl(means - prior_mean, variances).sum()
    moments = {name: means, f"{name}_sq": means**2 + variances}
    return {f"eta_q_{name}": eta, **moments, f"negative_kl_q_p_{name}": negative_kl}


def _negative_kl(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    return (1 + np.log(variances) - variances - means**2) / 2
