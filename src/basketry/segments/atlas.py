"""A t-SNE map of some customers, in two and in three dimensions."""

from __future__ import annotations

import numpy as np
import polars as pl

from basketry.compute.pool import Pool

ON_MAP, FEWEST = 500, 10
AXES = {2: ("x", "y"), 3: ("x3", "y3", "z3")}


def draw(points: np.ndarray, seed: int, pool: Pool) -> pl.DataFrame:
    """A row for each point, or none where too few differ."""
    names = [name for axes in AXES.values() for name in axes]
    if len(np.unique(points, axis=0)) < FEWEST:
        return pl.DataFrame(schema=dict.fromkeys(names, pl.Float32))
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    def embed(dimensions: int) -> np.ndarray:
        start = np.pad(points, ((0, 0), (0, dimensions)))[:, :dimensions] / max(points[:, 0].std(), 1e-9)
        start += np.random.default_rng(seed).normal(0, 0.05, start.shape)
        settings = {"perplexity": min(30, len(points) / 4), "max_iter": 350, "angle": 0.8, "learning_rate": 50}
        with threadpool_limits(1, user_api="openmp"):
            return TSNE(dimensions, init=1e-4 * start, **settings).fit_transform(points)

    return pl.DataFrame(np.hstack(pool.map(embed, AXES)), names, orient="row")
