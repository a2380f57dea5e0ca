"""The layers above the embeddings. They take JAX's arrays while learning, and NumPy's when serving."""

from collections.abc import Mapping
from typing import Any


def tower(layers: Mapping[str, Any], inputs: Any) -> Any:
    """A customer's vector: one layer of rectified units, beside a straight path that needs no depth to be learnt."""
    hidden = inputs @ layers["hidden"] + layers["threshold"]
    return (hidden * (hidden > 0)) @ layers["out"] + inputs @ layers["straight"]
