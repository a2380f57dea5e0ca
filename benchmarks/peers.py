"""The peers of `everything.py`. Each prepares its input, and returns its name and the work to time.

None does all that the feature beside it does: they give bare ids, without reasons, filters or calibrated chances.
"""

import warnings
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import basketry as bk
from basketry.affinity.baskets import Baskets
from basketry.discovery.factors.pairs import purchases

warnings.simplefilter("ignore")


class Peers:
    def __init__(self, case):
        self.case, self.data = case, bk.read(case.sales)
        self.counts, self.baskets = csr_matrix(purchases(self.data).log1p()), Baskets.of(self.data)
        customers, products, _, self.queries = zip(*case.asked, strict=True)
        self.customers = self.data.customer_ids.codes(list(customers))
        self.products = self.data.product_ids.codes(list(products))

    def _table(self):
        if self.case.sales.is_file():
            table = pd.read_csv(self.case.sales, parse_dates=["InvoiceDate"])
            return table["InvoiceNo"].factorize()[0], table["StockCode"].factorize()[0]
        table = pd.concat(map(pd.read_csv, sorted(self.case.sales.glob("order_products*"))))
        table = table.merge(pd.read_csv(self.case.sales / "orders.csv"), on="order_id")
        return table["order_id"].factorize()[0], table["product_id"].factorize()[0]

    def read(self):
        return "pandas", self._table

    def itemsets(self):
        import fim

        def mine():
            basket, product = self._table()
            matrix = csr_matrix((np.ones(len(basket), bool), (basket, product)))
            items, start = matrix.indices.tolist(), matrix.indptr.tolist()
            lists = [items[start[row] : start[row + 1]] for row in range(matrix.shape[0])]
            return fim.eclat(lists, supp=-int(np.ceil(self.case.support * len(lists))), zmax=3)

        return "pandas and pyfim's Eclat", mine

    def topics(self):
        from motivations import with_documents
        from tomotopy import LDAModel

        model = with_documents(LDAModel(k=30, seed=0), self.baskets.start, self.baskets.product)
        return "tomotopy's LDA, 200 sweeps", lambda: model.train(200)

    def boosting(self):
        from next_basket import fit_recipe

        return "the XGBoost recipe", lambda: fit_recipe(self.data, None)

    @cached_property
    def _als(self):
        from implicit.als import AlternatingLeastSquares

        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(64, 0.1, 2, use_gpu=False, random_state=0)
            model.fit(self.counts, show_progress=False)
        return model

    def factors(self):
        import implicit  # noqa: F401

        return "implicit's ALS", lambda: self._als

    def one_list(self):
        model, customers = self._als, self.customers
        return "implicit's ALS", lambda n: model.recommend(customers[n], self.counts[customers[n]])

    def all_lists(self):
        model = self._als
        return "implicit's ALS", lambda: model.recommend(np.arange(self.counts.shape[0]), self.counts)

    @cached_property
    def _cosine(self):
        from implicit.nearest_neighbours import CosineRecommender

        baskets, model = self.baskets, CosineRecommender(K=50)
        model.fit(csr_matrix((np.ones(len(baskets.product)), baskets.product, baskets.start)), show_progress=False)
        return model

    def neighbours(self):
        import implicit  # noqa: F401

        return "implicit's cosine neighbours", lambda: self._cosine

    def neighbours_of(self):
        model = self._cosine
        return "implicit's cosine neighbours", lambda n: model.similar_items(int(self.products[n]))

    def clusters(self):
        from segments import KMeans, shares

        return "k-means on shares, ten starts", lambda: KMeans(6, n_init=10, random_state=0).fit(shares(self.data)[1])

    def index(self):
        from search import bm25

        return "bm25s", lambda: bm25(self.data.products.drop_nulls("name"))

    def one_search(self):
        search = self.index()[1]()
        return "bm25s", lambda n: search(self.queries[n])
