"""The pages' addresses."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import QueryParams
from starlette.staticfiles import StaticFiles

from basketry.web.guard import COOKIE, SIGNED_IN_FOR, UPLOADS, Lock
from basketry.web.live import Edition
from basketry.web.pages import campaigns, customers, dashboard, products, reference, shopper
from basketry.web.pages.frame import render
from basketry.web.work import CAMPAIGNS, aside

STATIC = [("basketry.web", "static"), ("basketry.report", "static"), ("plotly", "package_data")]
OWN_PAGE = re.compile(r"[a-z]*(\?[!-~]*)?")


def add_pages(app: FastAPI) -> None:
    def page(path: str, template: str, fill: Callable[[Edition, QueryParams], dict[str, Any]]) -> None:
        async def show(request: Request) -> Response:
            return await aside(lambda: render(request, template, fill(app.state.live.edition, request.query_params)))

        app.add_route(f"/{path}", show, ["GET"], include_in_schema=False)

    for tab in dashboard.TABS:
        page(tab, "dashboard", lambda edition, _, tab=tab: dashboard.dashboard(edition, tab))  # type: ignore[misc]
    for fill in customers.customers, customers.customer, products.products, products.product, shopper.shopper:
        page(fill.__name__, fill.__name__, fill)
    page("campaigns", "campaigns", lambda edition, asked: campaigns.campaigns(edition, dict(asked)))
    page("docs", "reference", lambda edition, _: reference.reference(edition, app.openapi()))
    app.add_route(UPLOADS, _preview, ["POST"], include_in_schema=False)
    app.add_route("/list", _list, ["GET"], include_in_schema=False)
    app.add_route("/offers.csv", _example, ["GET"], include_in_schema=False)
    if app.state.settings.token:
        app.add_route("/sign-in", _sign_in, ["GET", "POST"], include_in_schema=False)
        app.add_route("/sign-out", _sign_out, ["POST"], include_in_schema=False)
    app.mount("/static", StaticFiles(packages=list(STATIC)))


async def _preview(request: Request) -> Response:
    async with request.form(max_files=2, max_fields=50) as form:
        fields = {name: value for name, value in form.items() if isinstance(value, str)}
        uploads = {
            name: (file.filename, await file.read())
            for name in ("offers", "stop")
            if not isinstance(file := form.get(name, ""), str) and file.filename
        }
    edition = request.app.state.live.edition
    return await aside(lambda: render(request, "campaigns", campaigns.campaigns(edition, fields, uploads)), CAMPAIGNS)


async def _list(request: Request) -> Response:
    key, ending = request.query_params.get("key", ""), request.query_params.get("as", "")
    name, content = await aside(lambda: campaigns.download(request.app.state.live.edition, key, ending))
    return _attachment(name, content, campaigns.FILES[ending])


async def _example(request: Request) -> Response:
    return _attachment(
        "offers.csv", await aside(lambda: campaigns.example(request.app.state.live.edition.shop)), "text/csv"
    )


def _attachment(name: str, content: bytes, kind: str) -> Response:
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
