"""How a request is refused: one sentence, as JSON for the API and as a page for a person."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from basketry.errors import BasketryError, UnknownProduct
from basketry.web.pages.frame import refusal_page
from basketry.web.schema import sentence

FLAG = re.compile(r"--(shelf|by) ([a-z-]+)|--(long-tail|tail-by|unsold|segment)\b")
FAILED = "Basketry has failed, through no fault of yours: the server's log says where."
USUAL = {404: "There is nothing at this address: check its spelling.", 405: "This address takes another method."}


def refuse(request: Request, status: int, why: str, headers: Mapping[str, str] | None = None) -> Response:
    path = request.scope["path"]
    if path.startswith("/api/") or path == "/openapi.json":
        response = Response(json.dumps({"detail": why}), status, media_type="application/json")
    else:
        response = refusal_page(request, status, why)
    response.headers.update({"www-authenticate": "Bearer"} if status == 401 else headers or {})
    return response


def add_refusals(app: FastAPI) -> None:
    @app.exception_handler(BasketryError)
    async def mistake(request: Request, error: BasketryError) -> Response:
        return refuse(request, 404 if isinstance(error, UnknownProduct) else 422, FLAG.sub(_parameter, str(error)))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return refuse(request, 422, sentence(error.errors()))

    @app.exception_handler(HTTPException)
    async def other(request: Request, error: HTTPException) -> Response:
        return refuse(request, error.status_code, USUAL.get(error.status_code, error.detail), error.headers)

    @app.exception_handler(ClientDisconnect)
    async def gone(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=400)

    @app.exception_handler(Exception)
    async def fault(request: Request, error: Exception) -> Response:
        return refuse(request, 500, FAILED)


def _parameter(flag: re.Match[str]) -> str:
    """The library's cures name the command line's flags."""
    return f"{flag[1]}={flag[2]}" if flag[1] else flag[3].replace("-", "_")
