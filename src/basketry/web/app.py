"""The pages and the API of one saved shop, as an ASGI application."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from os import PathLike
from typing import Any

from fastapi import FastAPI

from basketry import __version__
from basketry.storage.files import expanded
from basketry.web.api import add_api
from basketry.web.edition import Chore, Edition, other_questions
from basketry.web.faults import add_refusals, refuse
from basketry.web.guard import Guard
from basketry.web.live import LiveShop
from basketry.web.pages.routes import add_pages, page_chores
from basketry.web.settings import ServeSettings
from basketry.web.work import taking_notes


def create_app(folder: str | PathLike[str], settings: ServeSettings | None = None) -> FastAPI:
    """The shop is read at once. While the application runs, it takes up each new save in the folder."""
    settings, live = settings or ServeSettings(), LiveShop(expanded(folder), _chores)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with taking_notes(), live.watching():
            yield

    app = FastAPI(
        title="Basketry",
        version=__version__,
        summary="Shelves, related products and search, from a saved shop.",
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # Requests name customers, so no variable of the environment may have them sent anywhere.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.live, app.state.settings = live, settings
    add_api(app, live)
    add_pages(app)
    add_refusals(app)
    app.add_middleware(Guard, settings=settings, refuse=refuse)
    if settings.token:
        _describe_token(app)
    return app


def _chores(edition: Edition) -> Iterator[Chore]:
    yield from other_questions(edition)
    yield from page_chores(edition)


def _describe_token(app: FastAPI) -> None:
    describe = app.openapi

    def with_token() -> dict[str, Any]:
        description = describe()
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return description | {"security": [{"token": []}]}

    app.openapi = with_token  # type: ignore[method-assign]
