"""The bound, written plainly in float64 from the model's definition, and data to try it on."""

from types import SimpleNamespace

import numpy as np
from scipy import stats
from scipy.special import digamma, gammaln, logsumexp, multigammaln, softmax, xlogy

from basketry.data import ragged
from basketry.motivations.trips import Trips

LOG_2PI = np.log(2 * np.pi)


def random_trips(seed, n_customers=12, n_items=9, n_x=2, n_w=1, most_trips=6):
    random = np.random.default_rng(seed)
    customer_start = ragged.starts_of(random.integers(1, most_trips + 1, n_customers))
    trip_start = ragged.starts_of(random.integers(1, 8, customer_start[-1]))
    item = random.integers(n_items, size=trip_start[-1]).astype(np.int32)
    weight = random.integers(1, 3, len(item)).astype(np.float32)
    x = random.normal(size=(customer_start[-1], n_x)).astype(np.float32)
    return Trips(customer_start, trip_start, item, weight, x, random.normal(size=(n_customers, n_w)))


def split(trips, n_shards):
    return [trips.of_customers(part) for part in np.array_split(np.arange(trips.n_customers), n_shards)]


def published_trips(folder):
    y, x, w = (np.loadtxt(folder / "data" / f"{name}.csv", delimiter=",", ndmin=2) for name in "yxw")
    customer, trip, item = y.T.astype(np.int32)
    trip_start = ragged.starts_of(np.bincount(trip))
    customer_start = ragged.starts_of(np.bincount(customer[trip_start[:-1]]))
    return Trips(customer_start, trip_start, item.copy(), np.ones(len(y), np.float32), x, w)


def from_published(path, variant):
    """Ordinary parameters, from one of the original package's saved states."""
    saved = np.load(path)
    m = saved["kappa"].shape[1]

    def covariances(name):
        return saved[f"{name}_outer"] - saved[name][..., :, None] * saved[name][..., None, :]

    def normal(name):
        return saved[name], saved[f"{name}_sq"] - saved[name] ** 2

    q = SimpleNamespace(variant=variant, phi=saved["eta_q_phi"], prior=1 / len(saved["eta_q_phi"]))
    q.mu, q.s, q.delta = saved["mu_q_alpha"], saved["sigma_sq_q_alpha"], normal("delta")
    q.tau = saved["eta_q_tau_alpha"][:m], -saved["eta_q_tau_alpha"][m:]
    for name in "kappa", "mu_kappa", "beta", "gamma", "rho":
        setattr(q, name, (saved[name], covariances(name)))
    q.scales = {name: normal(f"delta_{name}") for name in ("kappa", "beta", "gamma")}
    if variant != "LDA_X":
        eta = saved["eta_q_lambda_kappa"]
        q.wishart = 2 * eta[0], np.linalg.inv(-2 * eta[1:].reshape(m, m))
    q.z = saved["counts_basket"], saved["counts_phi"], saved["entropy_q_z"].sum()
    return q


def from_engine(state, prior):
    """Ordinary parameters, from one of our states."""
    dynamics = state.dynamics
    m = dynamics.layout.n_motivations
    q = SimpleNamespace(variant=dynamics.variant, prior=prior, z=None)
    q.phi = state.products.counts[:, :m].astype(float) + prior
    q.mu, q.s = (
        np.vstack([getattr(one, name)[:, :m] for one in state.posteriors]).astype(float) for name in ("mu", "s")
    )
    for name in "delta", "rho", "beta", "gamma":
        mean, spread = dynamics.mean_of(name), dynamics.spreads.get(name)
        setattr(q, name, (mean, spread.covariances() if spread else np.zeros((m, mean.shape[1], mean.shape[1]))))
    q.delta = q.delta[0][:, 0], q.delta[1][:, 0, 0]
    kappa = np.vstack([one.kappa for one in state.posteriors])
    spreads = [one.kappa_spread.covariances() for one in state.posteriors if one.kappa_spread]
    q.kappa = kappa, np.concatenate(spreads) if spreads else np.zeros((len(kappa), m, m))
    scales = zip(dynamics.scale_means[2:], dynamics.scale_variances[2:], strict=True)
    q.scales = dict(zip(("beta", "gamma", "kappa"), scales, strict=True))
    q.tau = np.full(m, dynamics.tau_shape), dynamics.tau_rates
    q.mu_kappa = dynamics.tastes.mean, dynamics.tastes.covariance
    q.wishart = dynamics.tastes.degrees, dynamics.tastes.scale
    return q


def expected_log_phi(concentration):
    return digamma(concentration) - digamma(concentration.sum(axis=0))


def best_z(trips, mu, log_phi):
    """Expected purchases by trip and by item, and the entropy, of the best q(z)."""
    trip = ragged.owners(trips.trip_start)
    z = softmax(mu[trip] + log_phi[trips.item], axis=1)
    by_trip, by_item = np.zeros(mu.shape), np.zeros(log_phi.shape)
    np.add.at(by_trip, trip, z * trips.weight[:, None])
    np.add.at(by_item, trips.item, z * trips.weight[:, None])
    return by_trip, by_item, -xlogy(z, z).sum(axis=1) @ trips.weight


def dirichlet_negative_kl(concentration, prior):
    prior = np.broadcast_to(np.reshape(prior, (-1, 1)), concentration.shape)

    def log_beta(values):
        return (gammaln(values).sum(axis=0) - gammaln(values.sum(axis=0))).sum()

    return log_beta(concentration) - log_beta(prior) - ((concentration - prior) * expected_log_phi(concentration)).sum()


def normal_negative_kl(mean, covariance, centre=0):
    mean, covariance = np.atleast_1d(mean) - centre, np.atleast_2d(covariance)
    return (len(mean) + np.linalg.slogdet(covariance)[1] - np.trace(covariance) - mean @ mean) / 2


def linear(coefficients, features):
    """The mean and variance of each row's product with known features."""
    mean, covariance = coefficients
    if not mean.any():
        return np.zeros((2, len(features), len(mean)))
    return features @ mean.T, np.einsum("bk,mkl,bl->bm", features, covariance, features)


def squared_errors(trips, q):
    """E[(α − mean)²] of each trip and motivation: the squared difference of the means, plus the variances."""
    customer = ragged.owners(trips.customer_start)
    first = np.isin(np.arange(trips.n_trips), trips.customer_start)[:, None]
    parts = {
        "kappa": (q.kappa[0][customer], np.einsum("imm->im", q.kappa[1])[customer]),
        "beta": linear(q.beta, trips.x.astype(float)),
        "gamma": linear(q.gamma, trips.w[customer]),
    }
    lag_mean, lag_variance = linear(q.rho, np.roll(q.mu, 1, axis=0))
    lag_variance = lag_variance + np.roll(q.s, 1, axis=0) @ (q.rho[0] ** 2 + np.einsum("mkk->mk", q.rho[1])).T
    mean, variance = np.where(first, q.delta[0], lag_mean), np.where(first, q.delta[1], lag_variance)
    for name, (part_mean, part_variance) in parts.items():
        scale, scale_variance = np.where(first, q.scales[name][0], 1), np.where(first, q.scales[name][1], 0)
        mean = mean + scale * part_mean
        variance = variance + (scale**2 + scale_variance) * (part_mean**2 + part_variance) - (scale * part_mean) ** 2
    return (q.mu - mean) ** 2 + q.s + variance


def taste_terms(q):
    (kappa, kappa_covariance), (centre, centre_covariance), (n, scale) = q.kappa, q.mu_kappa, q.wishart
    m, precision = len(centre), n * scale
    log_determinant = digamma((n - np.arange(m)) / 2).sum() + m * np.log(2) + np.linalg.slogdet(scale)[1]
    distance = np.einsum("ik,kl,il->i", kappa - centre, precision, kappa - centre)
    distance += np.einsum("kl,ilk->i", precision, kappa_covariance + centre_covariance)
    log_prior = (m - 1) / 2 * log_determinant - m * np.trace(precision)
    log_prior -= m * m * np.log(2) - m * m * np.log(2 * m) + multigammaln(m, m)
    return {
        "ev_q_log_p_kappa": (log_determinant - m * LOG_2PI - distance).sum() / 2,
        "entropy_q_kappa": np.linalg.slogdet(2 * np.pi * np.e * kappa_covariance)[1].sum() / 2,
        "neg_kl_q_p_mu_kappa": normal_negative_kl(centre, centre_covariance),
        "neg_kl_q_p_lambda_kappa": log_prior + stats.wishart(n, (scale + scale.T) / 2).entropy(),
    }


def terms(trips, q):
    """The bound's terms, under the names of the original's elbo.csv."""
    log_phi = expected_log_phi(q.phi)
    by_trip, by_item, entropy = q.z or best_z(trips, q.mu, log_phi)
    shape, rate = q.tau
    result = {
        "ev_q_log_p_y": (by_item * log_phi).sum(),
        "ev_q_log_p_z": (by_trip * (q.mu - logsumexp(q.mu + q.s / 2, axis=1, keepdims=True))).sum(),
        "entropy_q_z": entropy,
        "ev_q_log_p_alpha": (digamma(shape) - np.log(rate) - LOG_2PI - shape / rate * squared_errors(trips, q)).sum()
        / 2,
        "entropy_q_alpha": np.log(2 * np.pi * np.e * q.s).sum() / 2,
        "neg_kl_q_p_phi": dirichlet_negative_kl(q.phi, q.prior),
        "neg_kl_q_p_tau_alpha": (stats.gamma(shape, scale=1 / rate).entropy() - shape / rate).sum(),
    }
    for name in {"FULL": ("beta", "gamma", "rho"), "NO_VAR": ("beta", "gamma"), "LDA_X": ("gamma",)}[q.variant]:
        result[f"neg_kl_q_p_{name}"] = sum(map(normal_negative_kl, *getattr(q, name)))
    if q.variant != "NO_VAR":
        result["neg_kl_q_p_delta"] = sum(map(normal_negative_kl, *q.delta))
    if q.variant == "FULL":
        result |= {f"neg_kl_q_p_delta_{name}": normal_negative_kl(*scale, 1) for name, scale in q.scales.items()}
    return result | (taste_terms(q) if q.variant != "LDA_X" else {})
