"""Learning by sampled softmax. This is the only module that needs JAX.

All embeddings are rows of one table, whose row 0 stays zero. A step gathers the rows that its batch uses and moves
only those, by Adagrad, so that its cost does not grow with the catalogue. The layers move by Adam.
"""

from __future__ import annotations

from functools import partial, reduce
from operator import add
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from basketry.compute.progress import progress
from basketry.discovery.neural.inputs import EARLIER, Examples
from basketry.discovery.neural.tower import tower

BATCH, MIN_STEPS = 256, 50
SPREAD = 0.03
MIN_BUYERS = 10
"""A product with fewer is known by its words alone, if it has any: a row of its own would learn noise."""
LAYER_RATE = 0.01
"""The layers' step, as a share of the embeddings'."""
_adam = optax.scale_by_adam()


def _loss(layers: Any, rows: Any, batch: Any) -> Any:
    """The cross-entropy of each target against the batch's shared negatives, with their chance of a draw taken out."""
    history = rows["history"].sum(axis=2)
    pooled = history[:, :EARLIER].mean(axis=1), history[:, EARLIER:].mean(axis=1), rows["traits"].sum(axis=1)
    own = tower(layers, jnp.concatenate([*pooled, batch["age"]], axis=1))
    own = jnp.concatenate([own, jnp.ones((len(own), 1))], axis=1)
    targets, negatives = (
        (rows[name] * batch[f"{name}_shares"][..., None]).sum(-2) for name in ("targets", "negatives")
    )
    right = (own[:, None] * targets).sum(axis=-1) + batch["target_offset"]
    wrong = own @ negatives.T + batch["negative_offset"]
    wrong = jnp.where((batch["target"][:, :, None] == batch["negative"]).any(axis=1), -1e9, wrong)
    losses = jax.nn.softplus(jax.nn.logsumexp(wrong, axis=1)[:, None] - right)
    return (losses * (batch["target"] >= 0)).sum()


@partial(jax.jit, donate_argnums=0)
def _step(state: Any, places: Any, batch: Any, rate: Any, penalty: Any) -> Any:
    table, squares, layers, moments = state
    rows = {name: table[at] for name, at in places.items()}
    by_layer, by_row = jax.grad(_loss, argnums=(0, 1))(layers, rows, batch)
    at = jnp.concatenate([one.ravel() for one in jax.tree.leaves(places)])
    slope, old = (
        jnp.concatenate([x.reshape(-1, table.shape[1]) for x in jax.tree.leaves(one)]) for one in (by_row, rows)
    )
    slope = slope + penalty * old * (jnp.abs(slope).max(axis=1, keepdims=True) > 0)
    squares = squares.at[at].add(jnp.square(slope).sum(axis=1))
    table = table.at[at].add(-slope * (rate * (at > 0) * jax.lax.rsqrt(squares[at]))[:, None])
    moves, moments = _adam.update(by_layer, moments)
    layers = jax.tree.map(lambda one, move: one - LAYER_RATE * rate * move, layers, moves)
    return table, squares, layers, moments


def train(examples: Examples, words: np.ndarray, traits: np.ndarray, model: Any, step: float) -> dict[str, Any] | None:
    """The layers, and the embeddings: `history` and `products` for products, and `traits`. None on divergence."""
    random, width = np.random.default_rng(model.seed), model.n_factors + 1
    counts = np.bincount(examples.targets[examples.targets >= 0], minlength=len(words))
    chances = counts**0.75 / (counts**0.75).sum()
    prior = np.log((counts + 0.5) / counts.sum()).astype(np.float32)
    offset = prior - np.log(model.negatives * chances + 1e-30).astype(np.float32)

    # A product is its own row plus the mean of its words' rows. The last line is that of −1.
    own = counts >= np.where(words.any(axis=1), MIN_BUYERS, 1)
    parts = np.column_stack([np.cumsum(own) * own, (words + own.sum()) * (words > 0)])
    parts, n_words = np.pad(parts, ((0, 1), (0, 0))).astype(np.int32), np.append((words > 0).sum(axis=1), 0)
    shares = ((parts > 0) / np.maximum(n_words, 1)[:, None]).astype(np.float32)
    shares[:, 0], side = 1, int(parts.max())
    outputs, traits = (parts + side) * (parts > 0), (traits + 2 * side) * (traits > 0)
    table = SPREAD * random.standard_normal((max(2 * side, traits.max(initial=0)) + 1, width), dtype=np.float32)
    table[0] = 0
    n_inputs = 3 * width + examples.age.shape[1]
    shapes = {"hidden": (n_inputs, model.hidden), "out": (model.hidden, width - 1), "straight": (n_inputs, width - 1)}
    layers = {name: random.standard_normal(size, dtype=np.float32) / size[0] ** 0.5 for name, size in shapes.items()}
    layers["threshold"] = np.zeros(model.hidden, dtype=np.float32)

    size = int(np.clip(2 ** int(np.log2(max(len(examples) / MIN_STEPS, 1))), 16, BATCH))
    per_epoch, cumulative = -(-len(examples) // size), np.cumsum(chances)
    with jax.default_device(jax.devices("cpu")[0]), progress("Learning", model.epochs) as tick:
        state = jax.tree.map(jnp.array, (table, np.ones(len(table), dtype=np.float32), layers, _adam.init(layers)))
        for epoch in range(model.epochs):
            for turn, rows in enumerate(np.resize(random.permutation(len(examples)), (per_epoch, size))):
                history, target = examples.history(rows, random), examples.targets[rows]
                negative = cumulative.searchsorted(random.random(model.negatives) * cumulative[-1], "right")
                word = 1 + (random.random(history.shape) * n_words[history]).astype(np.int64)
                places = {
                    "history": np.stack([parts[history, 0], parts[history, word]], axis=2),
                    "traits": traits[examples.customer[rows]],
                    "targets": outputs[target],
                    "negatives": outputs[negative],
                }
                batch = {"age": examples.age[rows], "target": target, "negative": negative.astype(np.int32)}
                batch |= {"targets_shares": shares[target], "target_offset": offset[target]}
                batch |= {"negatives_shares": shares[negative], "negative_offset": offset[negative]}
                state = _step(
                    state, places, batch, step * (1 - (epoch + turn / per_epoch) / model.epochs), model.penalty
                )
            if not np.abs(table := np.array(state[0])).max() < 100:
                return None
            tick("")
    history, products = (
        reduce(add, (table[at[:-1, n]] * shares[:-1, n, None] for n in range(at.shape[1]))) for at in (parts, outputs)
    )
    products[:, -1] += prior
    learnt = {
        "history": history,
        "products": products,
        "traits": sum((table[at] for at in traits.T), np.zeros((len(traits), width), np.float32)),
    }
    return learnt | {"layers": {name: np.array(one) for name, one in state[2].items()}}
