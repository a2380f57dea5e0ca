"""Basketry: why people shop, and what they will buy next, from a sales export."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from basketry.affinity.rules.tables import itemsets as itemsets
    from basketry.affinity.rules.tables import rules as rules
    from basketry.data.dataset import Dataset as Dataset
    from basketry.discovery.bprh.model import BPRH as BPRH
    from basketry.discovery.neural.model import Neural as Neural
    from basketry.discovery.ratings.model import Ratings as Ratings
    from basketry.errors import BasketryError as BasketryError
    from basketry.errors import UnknownProduct as UnknownProduct
    from basketry.motivations.model import Motivations as Motivations
    from basketry.ranker.discovery import Discovery as Discovery
    from basketry.ranker.model import Ranker as Ranker
    from basketry.readers.read import read as read
    from basketry.search.model import Search as Search
    from basketry.segments.model import Segments as Segments
    from basketry.shop.evaluation import evaluate as evaluate
    from basketry.shop.related.model import Affinity as Affinity
    from basketry.shop.shop import Shop as Shop
    from basketry.shop.shop import fit as fit
    from basketry.shop.shop import load as load
    from basketry.simulate.influence.simulator import Simulator as Simulator
    from basketry.simulate.store.simulator import simulate_store as simulate_store
    from basketry.web.server import serve as serve

__version__ = "0.1.0"

# Each name is imported on first use, so that the command line starts without NumPy or polars.
_HOMES = {
    "Affinity": "shop.related.model",
    "BPRH": "discovery.bprh.model",
    "BasketryError": "errors",
    "Dataset": "data.dataset",
    "Discovery": "ranker.discovery",
    "Motivations": "motivations.model",
    "Neural": "discovery.neural.model",
    "Ranker": "ranker.model",
    "Ratings": "discovery.ratings.model",
    "Search": "search.model",
    "Segments": "segments.model",
    "Shop": "shop.shop",
    "Simulator": "simulate.influence.simulator",
    "UnknownProduct": "errors",
    "evaluate": "shop.evaluation",
    "fit": "shop.shop",
    "itemsets": "affinity.rules.tables",
    "load": "shop.shop",
    "read": "readers.read",
    "rules": "affinity.rules.tables",
    "serve": "web.server",
    "simulate_store": "simulate.store.simulator",
}

__all__ = sorted(_HOMES)

# A package's first import binds its name here, which would hide the function of that name.
import_module("basketry.evaluate")
del globals()["evaluate"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'basketry' has no attribute {name!r}")
    return import_module("basketry.compute.fork").guard(getattr(import_module(f"basketry.{_HOMES[name]}"), name))


def __dir__() -> list[str]:
    return __all__
