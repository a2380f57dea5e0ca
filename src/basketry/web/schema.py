"""The API's requests and answers. These types check what comes in, and write the OpenAPI description."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from basketry.data.ids import spell
from basketry.shop.kinds import AsSet, RelatedBy, Shelf, TailBy
from basketry.web.settings import (
    MAX_BASKETS,
    MAX_BATCH,
    MAX_CART,
    MAX_CATEGORIES,
    MAX_EXCLUDED,
    MAX_ID,
    MAX_K,
    MAX_TEXT,
)


def _spelt(value: Any) -> Any:
    return str(value) if type(value) is int else spell(value) if type(value) is float else value


def _text(most: int) -> Any:
    """In JSON, a number means the id with that spelling."""
    return BeforeValidator(_spelt, json_schema_input_type=Annotated[str, Field(max_length=most)] | float)


Id = Annotated[str, Field(max_length=MAX_ID), _text(MAX_ID)]
Text = Annotated[str, Field(max_length=MAX_TEXT), _text(MAX_TEXT)]
K = Annotated[int, Field(ge=1, le=MAX_K, description="How many products.")]
Products = Annotated[list[Id], Field(max_length=MAX_CART)]
WHEN = "A date such as 2025-12-20 or, in a shop without a calendar, a number."
SEGMENT = "Answer for these customers alone: a segment's name or number, or COLUMN=VALUE."


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    def options(self, *but: str) -> dict[str, Any]:
        """The fields, as keywords of the library."""
        return {name: value for name, value in vars(self).items() if name not in but}


class Filtered(Request):
    category: list[Id] = Field(
        default_factory=list, max_length=MAX_CATEGORIES, description="List only these categories or departments."
    )
    exclude: list[Id] = Field(
        default_factory=list, max_length=MAX_EXCLUDED, description="Never list the products with these ids."
    )
    in_stock: bool = Field(True, description="List only products in stock.")


class Selling(Filtered):
    include_stopped: bool = Field(False, description="Also list products that have stopped selling.")


class Shelved(Selling):
    shelf: Shelf = Field("next-basket", description="What they have bought, what they never have, or both.")
    k: K | None = Field(None, description="How many products for each customer: 10 by default.")
    as_of: Id | None = Field(None, description=f"When the visit is: by default, the end of the data. {WHEN}")
    as_set: AsSet | None = Field(None, description="On buy-again, keep the likely products only, or the best set.")
    long_tail: float | None = Field(None, ge=0, le=1, description="On discover, how much to favour the long tail.")
    tail_by: TailBy = Field("share", description="What long_tail is: a share of the list, or a weight of xQuAD.")
    unsold: int = Field(0, ge=0, le=MAX_K, description="On discover, places kept for products that have never sold.")


class Recommend(Shelved):
    customer: list[Id] = Field(min_length=1, max_length=MAX_BATCH, description="Whose shelf.")


class Batch(Shelved):
    customers: list[Id] = Field(min_length=1, max_length=MAX_BATCH, description="Whose shelves.")


class Basket(Request):
    products: Products
    time: Id | None = Field(None, description=WHEN)


class Visitor(Shelved):
    history: list[Basket | Products] | None = Field(
        None,
        max_length=MAX_BASKETS,
        description='Baskets, oldest first: each a list of product ids, or {"time": …, "products": […]}.',
    )
    viewed: list[Id] | None = Field(None, max_length=MAX_CART, description="Ids that they have just looked at.")
    carted: list[Id] | None = Field(None, max_length=MAX_CART, description="Ids that they have put in their cart.")
    ratings: dict[str, float] | None = Field(
        None, max_length=MAX_CART, description="In place of a history: product id → rating. The shelf is discover."
    )
    customer: Id | None = Field(None, description="A known customer, whose own baskets come before the history.")


class Relating(Selling):
    k: K = 10
    by: RelatedBy = Field("cart", description="Complete a cart; share a basket (lift, llr); come next; or substitute.")
    customer: Id | None = Field(None, description="With by=cart: whose cart it is.")
    segment: Text | None = Field(None, description=SEGMENT)


class Related(Relating):
    product: list[Text] = Field(min_length=1, max_length=MAX_CART, description="A product's id or name.")


class Cart(Relating):
    products: list[Text] = Field(min_length=1, max_length=MAX_CART, description="What is in the cart, by id or name.")


class Search(Filtered):
    q: Text = Field(description="What a shopper would type, or a product's id or barcode.")
    k: K = 10
    customer: Id | None = Field(None, description="Whose search it is: what they have bought rises.")
    prefix: bool = Field(False, description="The last word may be unfinished, as in search as you type.")


class Sample(Request):
    k: int = Field(10, ge=1, le=100, description="How many products.")
    category: list[Id] = Field(
        default_factory=list, max_length=MAX_CATEGORIES, description="From these categories or departments."
    )
    exclude: list[Id] = Field(
        default_factory=list, max_length=MAX_EXCLUDED, description="Not these ids, such as those already rated."
    )


class Listed(BaseModel):
    rank: int = Field(description="From 1.")
    product: str = Field(description="The product's id.")
    name: str
    score: float = Field(description="Higher comes first.")
    reason: str = Field(description="Why it is listed. It is written for you, not for the shopper.")


class Recommended(Listed):
    customer: str | None = Field(description="Null for a visitor.")


class Health(BaseModel):
    status: Literal["ok"]
    version: str = Field(description="Of Basketry.")
    generation: str = Field(description="The save that is answering.")
    warm: bool = Field(description="False for the first moments, when answers are slower.")
    problem: str | None = Field(description="Why a newer save in the folder is not the one that answers.")
    parts: list[str]
    customers: int
    baskets: int
    products: int = Field(description="In the catalogue, sold or not.")


class Refusal(BaseModel):
    detail: str = Field(description="One sentence, with the cause and the cure.")


def sentence(errors: Sequence[Any]) -> str:
    """The most telling of pydantic's complaints: where a value may take two forms, that about the closer one."""
    error = max(errors, key=lambda one: (one["type"] == "extra_forbidden", len(one["loc"])))
    steps = [step for step in error["loc"] if step != "Basket" and "[" not in str(step)]
    name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")[:100]
    if error["type"] == "json_invalid" or not name:
        return "The body is not a JSON object: send one, in UTF-8."
    if error["type"] == "extra_forbidden":
        return f"There is no parameter {name!r}: see /docs for those that there are."
    if error["type"] == "misplaced":
        return f"{name!r} is in the address, where a POST takes nothing: move it to the body."
    if error["type"] == "missing":
        return f"A value for {name} is missing: add one."
    cure = re.sub(r", unable to .*| after validation", "", error["msg"].replace("Input should", "it should"))
    given = f"is {error['input']!r:.60}" if isinstance(error.get("input"), str | int | float) else "is wrong"
    return f"{name} {given}: {cure[0].lower()}{cure[1:]}."
