"""A list for the next basket should cover as much of it as it can, and one product is more of a small basket."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from basketry.ranker.examples import Examples
from basketry.ranker.network import Network, Scaling, expit

POWER = 0.7
"""A purchase counts as its basket's size to the minus this: 1 would suit recall best, and about ½ NDCG."""
HIDDEN, EPOCHS = (32, 16), 3


def learn_leaning(examples: Examples, usual_size: np.ndarray, scaling: Scaling, seed: int) -> Network:
    """A network for the mean of size^−POWER over the baskets that do hold the product."""
    bought, usual = examples[examples.label], np.maximum(usual_size[examples.label], 1) ** POWER
    assert bought.size is not None
    worth = replace(bought, label=bought.size**-POWER, kept=usual)
    return Network.train(worth, scaling, HIDDEN, EPOCHS, (seed,), np.inf)


def leaned(chance: np.ndarray, output: np.ndarray, usual_size: np.ndarray) -> np.ndarray:
    """The chance, with its odds multiplied by the product's worth over that of one in a basket of the usual size."""
    usual = np.maximum(usual_size, 1) ** np.float32(POWER)
    raised = chance * expit(output - np.log(usual)) * usual
    return raised / (raised + 1 - chance)
