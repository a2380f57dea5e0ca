"""The pages' addresses. A page's module is imported when it is first shown, so the API does not wait for it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from pkgutil import resolve_name
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import QueryParams
from starlette.staticfiles import StaticFiles

from basketry.web.edition import Chore, Edition, examples
from basketry.web.guard import COOKIE, SIGNED_IN_FOR, UPLOADS, Lock
from basketry.web.pages.dashboard import TABS
from basketry.web.pages.frame import render, templates
from basketry.web.work import CAMPAIGNS, aside

PAGES = ("customers:customers", "customers:customer", "products:products", "products:product", "shopper:shopper")
"""Module and function. The function's name is also the address and the template."""
STATIC = [("basketry.web", "static"), ("basketry.report", "static"), ("plotly", "package_data")]
OWN_PAGE = re.compile(r"[a-z]*(\?[!-~]*)?")


def add_pages(app: FastAPI) -> None:
    def route(path: str, answer: Any, *methods: str) -> None:
        app.add_route(path, answer, list(methods or ["GET"]), include_in_schema=False)

    for page in (*PAGES, "campaigns:campaigns"):
        route(f"/{page.partition(':')[2]}", partial(_show, page, lambda request: request.query_params))
    for tab in TABS:
        route(f"/{tab}", partial(_show, "dashboard:dashboard", lambda request: request.scope["path"][1:]))
    route("/docs", partial(_show, "reference:reference", lambda request: app.openapi))
    route(UPLOADS, _preview, "POST")
    route("/list", partial(_attachment, "campaigns:download"))
    route("/offers.csv", partial(_attachment, "campaigns:example"))
    if app.state.settings.token:
        route("/sign-in", _sign_in, "GET", "POST")
        route("/sign-out", _sign_out, "POST")
    app.mount("/static", StaticFiles(packages=list(STATIC)))


def page_chores(edition: Edition) -> Iterator[Chore]:
    """Each page once, so that it is quick for its first visitor."""
    yield partial(_call, "dashboard:dashboard", edition, "")
    yield from (partial(templates().get_template, name) for name in templates().list_templates())
    products, customers = examples(edition.shop, 1)
    for page in PAGES:
        yield partial(_call, page, edition, QueryParams({"id": [*customers * ("customer" in page), *products][0]}))
    yield from (partial(_call, "dashboard:dashboard", edition, tab) for tab in TABS)


def _call(function: str, edition: Edition, *arguments: Any) -> Any:
    edition.complete()
    return resolve_name(f"basketry.web.pages.{function}")(edition, *arguments)


async def _show(page: str, argument: Any, request: Request) -> Response:
    edition, template = request.app.state.live.edition, page.partition(":")[2]
    return await aside(lambda: render(request, template, _call(page, edition, argument(request))))


async def _preview(request: Request) -> Response:
    async with request.form(max_files=2, max_fields=50) as form:
        fields = {name: value for name, value in form.items() if isinstance(value, str)}
        uploads = {
            name: (file.filename, await file.read())
            for name in ("offers", "stop")
            if not isinstance(file := form.get(name, ""), str) and file.filename
        }
    fill = partial(_call, "campaigns:campaigns", request.app.state.live.edition, fields, uploads)
    return await aside(lambda: render(request, "campaigns", fill()), CAMPAIGNS)


async def _attachment(function: str, request: Request) -> Response:
    name, kind, content = await aside(partial(_call, function, request.app.state.live.edition, request.query_params))
    return Response(content, headers={"content-disposition": f'attachment; filename="{name}"'}, media_type=kind)


async def _sign_in(request: Request) -> Response:
    async with request.form(max_files=0, max_fields=5) as form:
        token, wanted = str(form.get("token", "")), str(form.get("next", ""))
    lock, wanted = Lock(request.app.state.settings.token), wanted if OWN_PAGE.fullmatch(wanted) else ""
    if not lock.opens_to(token.encode(errors="replace")):
        is_wrong = request.method == "POST"
        context = {"next": wanted, "wrong_token": is_wrong, "problem": None, "signed_in": False}
        return render(request, "sign_in", context, 401 if is_wrong else 200)
    response = RedirectResponse(f"./{wanted}", 303)
    # Without a path, the cookie is for wherever a proxy has put these pages.
    is_secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, lock.cookie(), SIGNED_IN_FOR, path=None, secure=is_secure, httponly=True)
    return response


async def _sign_out(request: Request) -> Response:
    response = RedirectResponse("sign-in", 303)
    response.set_cookie(COOKIE, "", 0, path=None, httponly=True)
    return response
