"""The global factors that govern α: δ, ρ, β, γ, the first trip's scales, τ, μ_κ and Λ_κ. All in float64.

Priors: τ_m ~ Gamma(1, 1); μ_κ, δ and each row of β, γ and ρ ~ Normal(0, I); δ_κ, δ_β, δ_γ ~ Normal(1, 1);
Λ_κ ~ Wishart(2M, I/2M).
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import scipy  # Its submodules load on first use, and a saved fit answers without them.

from basketry.motivations.inference.moments import Layout, Moments
from basketry.motivations.settings import Variant
from basketry.storage.bundle import Bundle

LOG_2PI = float(np.log(2 * np.pi))

FREE_COEFFICIENTS = {
    "FULL": ("delta", "rho", "beta", "gamma"),
    "NO_VAR": ("beta", "gamma"),
    "LDA_X": ("delta", "gamma"),
}
SCALED = ("beta", "gamma", "kappa")
"""The blocks that a first trip multiplies by δ_β, δ_γ and δ_κ. Only FULL learns those."""


@dataclass(frozen=True, eq=False)
class Spread:
    """Covariances that share their eigenvectors: row m's is `basis @ diag(variances[m]) @ basis.T`."""

    basis: np.ndarray
    variances: np.ndarray

    def weighted_sum(self, weights: np.ndarray) -> np.ndarray:
        """Σ_m weights[m] · covariance of row m."""
        return (self.basis * (weights @ self.variances)) @ self.basis.T

    def covariances(self) -> np.ndarray:
        """Each row's covariance, written out."""
        return (self.basis * self.variances[:, None, :]) @ self.basis.T


@dataclass(frozen=True, eq=False)
class Tastes:
    """q(μ_κ) = Normal(mean, covariance) and q(Λ_κ) = Wishart(degrees, scale)."""

    mean: np.ndarray
    covariance: np.ndarray
    degrees: float
    scale: np.ndarray

    @property
    def precision(self) -> np.ndarray:
        """E[Λ_κ]."""
        return self.degrees * self.scale

    @cached_property
    def _halves(self) -> np.ndarray:
        return (self.degrees - np.arange(len(self.mean))) / 2

    @cached_property
    def log_determinant(self) -> float:
        """E[log det Λ_κ]."""
        return scipy.special.digamma(self._halves).sum() + np.linalg.slogdet(2 * self.scale)[1]

    def scatter(self, n: float, total: np.ndarray, outer: np.ndarray) -> np.ndarray:
        """Σ_i E[(κ_i − μ_κ)(κ_i − μ_κ)ᵀ], from Σ E[κ] and Σ E[κ κᵀ]."""
        cross = np.outer(total, self.mean)
        return outer - cross - cross.T + n * (np.outer(self.mean, self.mean) + self.covariance)

    def updated(self, n: float, total: np.ndarray, outer: np.ndarray) -> Tastes:
        identity = np.eye(len(total))
        covariance = np.linalg.inv(identity + n * self.precision)
        moved = replace(self, mean=covariance @ self.precision @ total, covariance=covariance)
        prior = 2 * len(total)
        scale = np.linalg.inv(prior * identity + moved.scatter(n, total, outer))
        return replace(moved, degrees=prior + n, scale=(scale + scale.T) / 2)

    def terms(self, n: float, total: np.ndarray, outer: np.ndarray) -> dict[str, float]:
        m = len(total)
        prior = 2 * m
        misfit = np.vdot(self.precision, self.scatter(n, total, outer))
        mean_kl = np.trace(self.covariance) + self.mean @ self.mean - m - np.linalg.slogdet(self.covariance)[1]
        wishart_kl = (
            (self.degrees - prior) / 2 * scipy.special.digamma(self._halves).sum()
            - prior / 2 * np.linalg.slogdet(prior * self.scale)[1]
            + self.degrees / 2 * (prior * np.trace(self.scale) - m)
            + (scipy.special.gammaln((prior - np.arange(m)) / 2) - scipy.special.gammaln(self._halves)).sum()
        )
        return {
            "ev_q_log_p_kappa": (n * (self.log_determinant - m * LOG_2PI) - misfit) / 2,
            "neg_kl_q_p_mu_kappa": -mean_kl / 2,
            "neg_kl_q_p_lambda_kappa": -wishart_kl,
        }


@dataclass(frozen=True, eq=False)
class Dynamics:
    """One state of the global factors."""

    variant: Variant
    layout: Layout
    coefficients: np.ndarray
    """M × features: the means of (δ, ρ, β, γ), then the identity that picks each motivation's κ (zero in LDA_X)."""
    spreads: dict[str, Spread]
    """The covariances of the rows of each free block."""
    scale_means: np.ndarray
    """What a first trip multiplies each block of features by: 1, 0, δ_β, δ_γ, δ_κ."""
    scale_variances: np.ndarray
    tau_shape: float
    tau_rates: np.ndarray
    tastes: Tastes

    @classmethod
    def prior(cls, variant: Variant, layout: Layout) -> Dynamics:
        m = layout.n_motivations
        coefficients = np.zeros((m, layout.size))
        coefficients[:, layout.blocks["kappa"]] = np.eye(m) * (variant != "LDA_X")
        sizes = {name: coefficients[:, layout.blocks[name]].shape[1] for name in FREE_COEFFICIENTS[variant]}
        spreads = {name: Spread(np.eye(size), np.ones((m, size))) for name, size in sizes.items()}
        means = np.array([1.0, 0, variant != "LDA_X", 1, variant != "LDA_X"])
        variances = np.array([0.0, 0, 1, 1, 1]) * (variant == "FULL")
        tastes = Tastes(np.zeros(m), np.eye(m), 2.0 * m, np.eye(m) / (2 * m))
        return cls(variant, layout, coefficients, spreads, means, variances, 1.0, np.ones(m), tastes)

    @property
    def has_tastes(self) -> bool:
        return self.variant != "LDA_X"

    @property
    def has_carry_over(self) -> bool:
        return self.variant == "FULL"

    @cached_property
    def tau(self) -> np.ndarray:
        """E[τ]."""
        return self.tau_shape / self.tau_rates

    def mean_of(self, block: str) -> np.ndarray:
        """The M rows of E[δ], E[ρ], E[β] or E[γ]."""
        return self.coefficients[:, self.layout.blocks[block]]

    @cached_property
    def first_coefficients(self) -> np.ndarray:
        """E[mean] of a first trip is this times its features."""
        return self.coefficients * (self.layout.membership @ self.scale_means)

    def customer_means(self, first_x: np.ndarray, w: np.ndarray, kappa: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each customer, E[mean] of the first trip, and the part of it that all later trips share."""
        from_x, from_w = first_x @ self.mean_of("beta").T, w @ self.mean_of("gamma").T
        _, _, x_scale, w_scale, kappa_scale = self.scale_means
        return self.mean_of("delta").T + x_scale * from_x + w_scale * from_w + kappa_scale * kappa, kappa + from_w

    @cached_property
    def weighted_outer(self) -> np.ndarray:
        """Σ_m τ_m E[c_m c_mᵀ], where c_m is row m of the coefficients."""
        outer = (self.coefficients.T * self.tau) @ self.coefficients
        for name, spread in self.spreads.items():
            block = self.layout.blocks[name]
            outer[block, block] += spread.weighted_sum(self.tau)
        return outer

    @cached_property
    def taste_basis(self) -> tuple[np.ndarray, np.ndarray]:
        """(λ, V) such that inverse(E[Λ_κ] + n diag τ) = V diag(1/(λ + n)) Vᵀ: one for every customer's q(κ_i)."""
        root = self.tau**-0.5
        values, vectors = np.linalg.eigh(self.tastes.precision * np.outer(root, root))
        return values, vectors * root[:, None]

    def reordered(self, order: np.ndarray) -> Dynamics:
        """The same state with motivation `order[m]` in place m."""
        features = np.arange(self.layout.size)
        for name in "rho", "kappa":
            features[self.layout.blocks[name]] = order + self.layout.blocks[name].start
        spreads = {
            name: Spread(spread.basis[order] if name == "rho" else spread.basis, spread.variances[order])
            for name, spread in self.spreads.items()
        }
        both, old = np.ix_(order, order), self.tastes
        tastes = Tastes(old.mean[order], old.covariance[both], old.degrees, old.scale[both])
        coefficients = self.coefficients[np.ix_(order, features)]
        return replace(self, coefficients=coefficients, spreads=spreads, tau_rates=self.tau_rates[order], tastes=tastes)

    def to_bundle(self) -> Bundle:
        return asdict(self)

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Dynamics:
        spreads = {name: Spread(**spread) for name, spread in bundle["spreads"].items()}
        parts: Bundle = {"layout": Layout(**bundle["layout"]), "spreads": spreads, "tastes": Tastes(**bundle["tastes"])}
        return cls(**bundle | parts)

    def updated(self, moments: Moments) -> tuple[Dynamics, dict[str, float]]:
        """One round of coordinate ascent, and the new state's terms of the bound."""
        new = self._with_scales(moments) if self.variant == "FULL" else self
        gram, cross = new._normal_equations(moments)
        new = new._with_coefficients(gram, cross)
        errors = new._squared_errors(moments, gram, cross)
        tastes = self.tastes.updated(*self._taste_sums(moments)) if self.has_tastes else self.tastes
        new = replace(new, tau_shape=1 + moments.n_trips / 2, tau_rates=1 + errors / 2, tastes=tastes)
        return new, new._terms(moments, errors)

    def _taste_sums(self, moments: Moments) -> tuple[float, np.ndarray, np.ndarray]:
        kappa = self.layout.blocks["kappa"]
        return moments.n_customers, moments.first_gram[0, kappa], moments.first_gram[kappa, kappa]

    def _with_scales(self, moments: Moments) -> Dynamics:
        member = self.layout.membership
        quadratic = member.T @ (moments.first_gram * self.weighted_outer) @ member
        linear = member.T @ ((moments.first_cross * self.coefficients.T) @ self.tau)
        precision = quadratic[2:, 2:] + np.eye(3)
        means = np.linalg.solve(precision, linear[2:] - quadratic[2:, 0] + 1)
        variances = np.concatenate([[0, 0], 1 / precision.diagonal()])
        return replace(self, scale_means=np.concatenate([[1, 0], means]), scale_variances=variances)

    def _normal_equations(self, moments: Moments) -> tuple[np.ndarray, np.ndarray]:
        """Σ E[g gᵀ] and Σ E[g αᵀ], where g is the features as each trip scales them."""
        member = self.layout.membership
        scales = np.outer(self.scale_means, self.scale_means) + np.diag(self.scale_variances)
        gram = moments.first_gram * (member @ scales @ member.T)
        cross = moments.first_cross * (member @ self.scale_means)[:, None]
        gram[1:, 1:] += moments.later_gram[1:, 1:]
        cross[1:] += moments.later_cross[1:]
        return gram, cross

    def _with_coefficients(self, gram: np.ndarray, cross: np.ndarray) -> Dynamics:
        """Row m's precision is τ_m · gram + I, so one eigendecomposition serves all rows.

        The blocks are independent under q, but their means are solved together, which is where turns would lead.
        """

        def spread(features: slice | np.ndarray) -> Spread:
            values, basis = np.linalg.eigh(gram[features][:, features])
            return Spread(basis, 1 / (np.outer(self.tau, np.maximum(values, 0)) + 1))

        blocks, names = self.layout.blocks, FREE_COEFFICIENTS[self.variant]
        free = np.concatenate([np.arange(blocks[name].start, blocks[name].stop) for name in names])
        target = cross[free].T - self.mean_of("kappa") @ gram[blocks["kappa"], free]
        joint = spread(free)
        coefficients = self.coefficients.copy()
        coefficients[:, free] = ((target * self.tau[:, None]) @ joint.basis * joint.variances) @ joint.basis.T
        return replace(self, coefficients=coefficients, spreads={name: spread(blocks[name]) for name in names})

    def _squared_errors(self, moments: Moments, gram: np.ndarray, cross: np.ndarray) -> np.ndarray:
        """Σ E[(α − mean)²] for each motivation."""
        errors = moments.squares + ((self.coefficients @ gram - 2 * cross.T) * self.coefficients).sum(axis=1)
        for name, spread in self.spreads.items():
            block = self.layout.blocks[name]
            errors += spread.variances @ ((gram[block, block] @ spread.basis) * spread.basis).sum(axis=0)
        return errors

    def _terms(self, moments: Moments, errors: np.ndarray) -> dict[str, float]:
        shape, log_rates = self.tau_shape, np.log(self.tau_rates)
        log_tau = scipy.special.digamma(shape) - log_rates
        tau_kl = (
            (shape - 1) * scipy.special.digamma(shape) - scipy.special.gammaln(shape) + log_rates + self.tau - shape
        )
        terms = {
            "ev_q_log_p_alpha": (moments.n_trips * (log_tau - LOG_2PI) - self.tau * errors).sum() / 2,
            "entropy_q_alpha": moments.alpha_entropy,
            "neg_kl_q_p_tau_alpha": -tau_kl.sum(),
        }
        for name, spread in self.spreads.items():
            terms[f"neg_kl_q_p_{name}"] = -_normal_kl(self.mean_of(name), spread.variances)
        if self.variant == "FULL":
            for name, mean, variance in zip(SCALED, self.scale_means[2:], self.scale_variances[2:], strict=True):
                terms[f"neg_kl_q_p_delta_{name}"] = -_normal_kl(mean - 1, variance)
        if self.has_tastes:
            terms |= {"entropy_q_kappa": moments.kappa_entropy} | self.tastes.terms(*self._taste_sums(moments))
        return terms


def _normal_kl(means: np.ndarray, variances: np.ndarray) -> float:
    """KL from the standard normal, given the eigenvalues of the covariance."""
    return float((means**2 + variances - 1 - np.log(variances)).sum()) / 2
