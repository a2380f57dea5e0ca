"""The API's own page, drawn from its OpenAPI description, with examples from this shop that can be sent."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from basketry.shop.shop import Shop
from basketry.web import settings
from basketry.web.api import REFUSALS
from basketry.web.edition import Edition, examples
from basketry.web.pages.frame import link

Schema = dict[str, Any]
LEADING = "history", "ratings", "shelf", "by", "k", "customer", "prefix", "category", "exclude", "in_stock"
WORDS = {
    "string": "text",
    "integer": "whole number",
    "boolean": "true or false",
    "number": "number",
    "object": "object",
}


def reference(edition: Edition, describe: Callable[[], Schema]) -> dict[str, Any]:
    description = describe()
    schemas, tries = description["components"]["schemas"], edition.kept(_tries)
    operations = [
        {
            "name": (name := operation["operationId"]),
            "method": method.upper(),
            "path": path,
            "about": operation["description"],
            "takes": _takes(operation, schemas),
            "address": link(path.lstrip("/"), **tries.get(name, {}) if method == "get" else {}),
            "body": json.dumps(tries[name], ensure_ascii=False) if method == "post" else None,
            "gives": _gives(operation, schemas),
        }
        for path, methods in description["paths"].items()
        for method, operation in methods.items()
    ]
    return {"operations": operations, "refusals": REFUSALS, "limits": settings}


def _tries(shop: Shop) -> dict[str, dict[str, Any]]:
    products, customers = examples(shop)
    name = shop.data.products["name"][int(shop.data.product_ids.codes(products)[0])]
    return {
        "recommend": {"customer": next(iter(customers), "someone"), "shelf": "next-basket", "k": 3},
        "related": {"product": products[0], "k": 3},
        "search": {"q": " ".join(name.lower().split()[-2:]), "k": 3},
        "cart": {"products": products, "k": 3},
        "visitor": {"history": [products], "k": 3},
        "batch": {"customers": customers or ["someone"], "k": 2},
        "sample": {"k": 3},
    }


def _takes(operation: Schema, schemas: Schema) -> list[dict[str, Any]]:
    if "requestBody" in operation:
        fields = _fields(operation["requestBody"]["content"]["application/json"]["schema"], schemas)
    else:
        fields = [_field(one["name"], one["schema"], one["required"]) for one in operation.get("parameters", ())]
    return sorted(fields, key=lambda one: (not one["required"], [*LEADING, one["name"]].index(one["name"])))


def _gives(operation: Schema, schemas: Schema) -> tuple[bool, list[dict[str, Any]]]:
    answer = operation["responses"]["200"]["content"]["application/json"]["schema"]
    return "items" in answer, _fields(answer.get("items", answer), schemas)


def _fields(reference: Schema, schemas: Schema) -> list[dict[str, Any]]:
    model = schemas[reference["$ref"].rpartition("/")[2]]
    return [_field(name, one, name in model.get("required", ())) for name, one in model["properties"].items()]


def _field(name: str, schema: Schema, required: bool) -> dict[str, Any]:
    default = schema.get("default")
    shown = None if default in (None, []) else json.dumps(default).strip('"')
    return {
        "name": name,
        "kind": _kind(schema),
        "default": shown,
        "required": required,
        "about": schema.get("description"),
    }


def _kind(schema: Schema) -> str:
    if "anyOf" in schema:
        return _kind(schema["anyOf"][0])
    if "enum" in schema:
        return ", ".join(schema["enum"])
    if schema["type"] == "array":
        return f"list of up to {schema['maxItems']:,}" if "maxItems" in schema else "list"
    if "maximum" in schema:
        return f"{schema['minimum']:,.0f} to {schema['maximum']:,.0f}"
    return WORDS[schema["type"]]
