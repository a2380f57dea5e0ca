import numpy as np
import pytest

from basketry import BasketryError
from basketry.ulsdpb.expfam import dirichlet, gamma_v, mvn, normal_v, wishart

COV = [[2, -1], [-1, 1]]


@pytest.mark.parametrize(
    ("forth", "back", "parameters", "eta"),
    [
        (mvn.map_from_mu_cov_to_eta, mvn.map_from_eta_to_mu_cov, ([1, 2], COV), [3, 5, -0.5, -0.5, -0.5, -1]),
        (wishart.map_from_n_v_to_eta, wishart.map_from_eta_to_n_v, (7, COV), [3.5, -0.5, -0.5, -0.5, -1]),
        (gamma_v.map_from_alpha_beta_to_eta, gamma_v.map_from_eta_to_alpha_beta, ([1, 2], [3, 4]), [1, 2, -3, -4]),
        (
            normal_v.map_from_mu_sigma_sq_to_eta,
            normal_v.map_from_eta_to_mu_sigma_sq,
            ([1, 2], [0.5, 4]),
            [2, 0.5, -1, -0.125],
        ),
        (dirichlet.map_from_alpha_to_eta, lambda eta: [dirichlet.map_from_eta_to_alpha(eta)], ([1, 2],), [1, 2]),
    ],
)
def test_each_family_converts_both_ways_alone_and_stacked(forth, back, parameters, eta):
    for copies in (lambda value: value), (lambda value: [value] * 3):
        np.testing.assert_allclose(forth(*map(copies, parameters)), copies(eta))
        for found, given in zip(back(eta=copies(eta)), parameters, strict=True):
            np.testing.assert_allclose(found, copies(given))


@pytest.mark.parametrize(
    "convert", [mvn.map_from_eta_to_mu_cov, wishart.map_from_eta_to_n_v, normal_v.map_from_eta_to_mu_sigma_sq]
)
def test_an_eta_of_another_family_or_a_fixed_factor_is_refused(convert):
    with pytest.raises(BasketryError, match="7 numbers"):
        convert(np.ones(7))
    with pytest.raises(BasketryError, match="variant fixes"):
        convert(np.empty(0))
