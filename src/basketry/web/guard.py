"""Who may ask. A shop holds personal data, so every request passes here first."""

from __future__ import annotations

import hmac
from collections.abc import Callable
from functools import lru_cache
from time import time

from starlette.exceptions import HTTPException
from starlette.requests import Request, cookie_parser
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from basketry.web.settings import MAX_BODY, MAX_UPLOAD, TOKEN, ServeSettings, address_of, host_of, is_loopback

COOKIE = "basketry"
SIGNED_IN_FOR = 12 * 3_600
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]
PRIVATE = [*HEADERS, (b"cache-control", b"no-store")]
STATIC = [*HEADERS, (b"cache-control", b"no-cache")]
FORWARDED = frozenset((b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip"))
UPLOADS = "/campaigns"

Headers = dict[bytes, bytes]


class Lock:
    """The token, and the cookie that a browser gets for it. The cookie ends by itself, or when the token changes."""

    def __init__(self, token: str) -> None:
        self._token = token.encode()

    def opens_to(self, token: bytes) -> bool:
        return hmac.compare_digest(token.strip(), self._token)

    def cookie(self, ends: int | None = None) -> str:
        ends = int(time()) + SIGNED_IN_FOR if ends is None else ends
        return f"{ends}.{hmac.new(self._token, f'signed in until {ends}'.encode(), 'sha256').hexdigest()}"

    def admits(self, headers: Headers) -> bool:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer":
            return self.opens_to(token)
        cookie = cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(COOKIE, "")
        ends = int(cookie[:10]) if cookie[:10].isdecimal() else 0
        return ends > time() and hmac.compare_digest(cookie.encode(), self.cookie(ends).encode())


class Guard:
    """Checks the host, the origin, the token and the size, and marks every answer as private."""

    def __init__(self, app: ASGIApp, settings: ServeSettings, refuse: Callable[[Request, int, str], Response]) -> None:
        self.app, self.settings, self.refuse = app, settings, refuse
        self.lock = Lock(settings.token) if settings.token else None
        self._is_ours = lru_cache(64)(self._check_host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        is_static = scope["path"].startswith("/static/")

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *(STATIC if is_static else PRIVATE)]
            await send(message)

        most, headers = MAX_UPLOAD if scope["path"] == UPLOADS else MAX_BODY, dict(scope["headers"])
        if fault := self._fault(scope, headers, is_static, most):
            return await self.refuse(Request(scope), *fault)(scope, receive, marked)
        return await self.app(scope, _within(receive, most) if b"transfer-encoding" in headers else receive, marked)

    def _fault(self, scope: Scope, headers: Headers, is_static: bool, most: int) -> tuple[int, str] | None:
        host = headers.get(b"host", b"")
        if not self._is_ours(host):
            name = host_of(host.decode("latin-1"))[:100] or "NAME"
            return 400, f"This server does not answer to the name {name}: start it with --allow-host {name}."
        if not _is_own_site(scope["method"], headers):
            return 403, "Pages of other sites may not call this server: call it from your site's own server."
        if self.lock is None and not FORWARDED.isdisjoint(headers):
            return 403, f"This request came through a proxy, which needs a token: start the server with ${TOKEN} set."
        if self.lock and not (is_static or scope["path"] == "/sign-in" or self.lock.admits(headers)):
            return 401, "The token is missing or wrong: send the header Authorization: Bearer TOKEN."
        length = headers.get(b"content-length", b"0").strip()
        return (413, _too_large(most)) if not length.isdigit() or int(length) > most else None

    def _check_host(self, header: bytes) -> bool:
        """Another site can point a name of its own at this machine, but never an address."""
        host, settings = host_of(header.decode("latin-1")), self.settings
        is_open = not is_loopback(settings.host) and address_of(host) is not None
        return bool(host) and (is_open or is_loopback(host) or host in (settings.host, *settings.allow_host))


def _is_own_site(method: str, headers: Headers) -> bool:
    """A link from elsewhere may be followed, since the other site cannot read what it leads to."""
    if site := headers.get(b"sec-fetch-site"):
        return site in (b"same-origin", b"none") or (method == "GET" and headers.get(b"sec-fetch-dest") == b"document")
    origin = headers.get(b"origin")
    return origin is None or origin.partition(b"://")[2].lower() == headers[b"host"].lower()


def _too_large(most: int) -> str:
    return f"The request is over the limit of {most // 10**6} MB: send less at a time."


def _within(receive: Receive, most: int) -> Receive:
    """For a body that does not state its length."""
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > most:
            raise HTTPException(413, _too_large(most))
        return message

    return counted
