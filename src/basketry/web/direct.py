"""FastAPI's way from a request to its model takes as long as a search, so the API's routes go straight there."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Any, get_origin, get_type_hints
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError


class Direct(APIRoute):
    """For an endpoint whose one parameter is `asked`: a model of the query or, for POST, of the body."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        model, endpoint = get_type_hints(self.endpoint).get("asked"), self.endpoint
        if model is None:
            return super().get_route_handler()
        lists = {name for name, field in model.model_fields.items() if get_origin(field.annotation) is list}

        def fields(query: bytes) -> dict[str, Any]:
            found: dict[str, Any] = {}
            for name, value in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
                if name in lists:
                    found.setdefault(name, []).append(value)
                else:  # Given twice, it fails as a list.
                    found[name] = [value, value] if name in found else value
            return found

        async def handle(request: Request) -> Response:
            given = fields(request.scope["query_string"])
            try:
                if request.method != "POST":
                    asked = model.model_validate(given)
                elif given:
                    raise RequestValidationError([{"type": "misplaced", "loc": (next(iter(given)),)}])
                else:
                    asked = model.model_validate_json(await request.body())
            except ValidationError as error:
                raise RequestValidationError(error.errors(include_url=False)) from None
            return await endpoint(asked)

        return handle
