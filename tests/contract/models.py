"""Every model, found where it is registered, and all that can be asked of one without knowing which it is."""

import inspect
from dataclasses import fields, is_dataclass

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import basketry as bk
from basketry.shop.parts import PARTS

OF_PARTS = {name: part.model_class() for name, part in PARTS.items()}
EXPORTED = {name: getattr(bk, name) for name in bk.__all__ if hasattr(getattr(bk, name), "fit")}
ALONE = {name: kind for name, kind in EXPORTED.items() if kind not in OF_PARTS.values()}
MODELS = OF_PARTS | ALONE
QUICK = {"effort": "quick", "n_motivations": 3, "sweeps": 20, "max_iterations": 20}
NOT_QUESTIONS = ("fit", "update", "relearn", "to_bundle")


def make(name, **run):
    known = {field.name for field in fields(MODELS[name])} if is_dataclass(MODELS[name]) else ()
    return MODELS[name](**{key: value for key, value in QUICK.items() if key in known}, **run)


def earlier(name, shop):
    """The parts that a model's `fit` takes."""
    taken = PARTS[name].needs + PARTS[name].uses if name in PARTS else ()
    return {one: shop.part(one) for one in taken if one in shop.parts}


def methods(model):
    """Each public method's parameters."""
    found = inspect.getmembers(model if inspect.isclass(model) else type(model), inspect.isfunction)
    return {name: inspect.signature(method).parameters for name, method in found if not name.startswith("_")}


def questions(model):
    """The methods that need no argument."""
    return [
        name
        for name, parameters in methods(model).items()
        if name not in NOT_QUESTIONS and all(one.default is not one.empty for one in list(parameters.values())[1:])
    ]


def outcome(question, *arguments, **options):
    """The answer, or the sentence that refuses it."""
    try:
        return question(*arguments, **options)
    except bk.BasketryError as error:
        return str(error)


def answers(model):
    return {name: outcome(getattr(model, name)) for name in questions(model)}


def leaves(value, path=""):
    """The tables, arrays and plain values in nested dicts."""
    if not isinstance(value, dict):
        return {path: value}
    return {place: leaf for key, inner in value.items() for place, leaf in leaves(inner, f"{path}/{key}").items()}


def assert_same(one, other, but=()):
    one, other = leaves(one), leaves(other)
    assert one.keys() == other.keys()
    for path in sorted(one):
        if path.rpartition("/")[2] in but:
            continue
        if isinstance(one[path], pl.DataFrame):
            assert_frame_equal(one[path].drop(but, strict=False), other[path].drop(but, strict=False), check_exact=True)
        else:
            np.testing.assert_equal(one[path], other[path], path)


def assert_no_nan(found):
    """What is unknown is null."""
    for path, table in leaves(found).items():
        for column in table if isinstance(table, pl.DataFrame) else ():
            assert not column.dtype.is_float() or column.is_finite().all(), f"{path}: {column.name}"
