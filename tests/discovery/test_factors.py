import numpy as np
import pytest
from scipy import sparse

from basketry.discovery.factors import blocks, top_twin
from basketry.discovery.factors.pairs import bought_before
from basketry.discovery.factors.top import Index
from tests.discovery.tastes import shop
from tests.gpu.devices import ON_ALL


@ON_ALL
@pytest.mark.parametrize(
    ("n_customers", "n_products", "width", "k"),
    [(1, 1, 1, 3), (700, 900, 51, 10), (3, 64, 8, 64), (20, 130, 17, 200), (9, 1_500, 5, 600), (2, 2_500, 64, 1)],
)
def test_the_search_agrees_with_sorting_all_scores(n_customers, n_products, width, k, device, monkeypatch):
    monkeypatch.setattr(top_twin, "SCORES", 5_000)
    random = np.random.default_rng(k)
    fading = 0.8 ** np.arange(width)
    customers = (1 + random.normal(size=(n_customers, width)) * fading).astype(np.float32)
    products = (random.normal(size=(n_products, width)) * fading * random.random((n_products, 1))).astype(np.float32)
    asked = np.vstack([customers, -3 * customers[:1], random.normal(size=(1, width))]).astype(np.float32)
    seen, allowed = random.random((len(asked), n_products)) < 0.2, random.random(n_products) < 0.8
    start, product, score = Index(customers, products).only(allowed).best(asked, k, sparse.csr_matrix(seen), 2)
    for row, scores in enumerate(np.where(allowed & ~seen, asked @ products.T, -np.inf)):
        run, wanted = slice(start[row], start[row + 1]), np.sort(scores[scores > -np.inf])[::-1][:k]
        np.testing.assert_allclose(score[run], wanted, atol=1e-4)
        np.testing.assert_allclose(scores[product[run]], wanted, atol=1e-4)
        assert len(set(product[run])) == len(wanted)


@ON_ALL
def test_ties_go_to_the_first_product(device):
    ones = np.ones((1, 1), dtype=np.float32)
    index = Index(ones, np.tile(np.float32([[1], [2]]), (200, 1)))
    assert index.best(ones, 4, sparse.csr_matrix((1, 400)))[1].tolist() == [1, 3, 5, 7]


def test_the_blocks_of_a_round_share_nothing_and_an_epoch_has_them_all():
    rounds = blocks.rounds(8, np.random.default_rng(0))
    assert all(len(set(side)) == 8 for one in rounds for side in zip(*one, strict=True))
    assert len({block for one in rounds for block in one}) == 64


def test_purchases_before_a_cut():
    data = shop(n_customers=8)
    lines, day = data.to_frame(), data.clock.read("2025-01-04")
    table = bought_before(data, np.array([5, -1, 2, 5]), np.array([day, day, day, 0]))
    for row, customer in (0, "c5"), (2, "c2"):
        wanted = lines.filter(customer=customer).sort("time")["product"][:3]
        assert sorted(data.product_ids.spellings(table[row].indices)) == sorted(wanted)
    assert table[1].nnz == table[3].nnz == 0
