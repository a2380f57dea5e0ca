"""Where a server listens, whom it lets in, and how much it takes. The command line reads this without FastAPI."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address

from basketry.errors import BasketryError, require_whole

USUAL_PORT = 8000
TOKEN = "BASKETRY_TOKEN"
SHORTEST_TOKEN = 16

MAX_BODY, MAX_UPLOAD, MAX_UNPACKED = 1_000_000, 5_000_000, 50_000_000
MAX_K, MAX_BATCH, MAX_ROWS = 1_000, 1_000, 100_000
MAX_CART, MAX_BASKETS, MAX_EXCLUDED, MAX_CATEGORIES = 500, 500, 2_000, 100
MAX_ID, MAX_TEXT, MAX_OFFER_ROWS = 200, 1_000, 20_000
MAX_PAIRS = 50_000_000
"""Customers × offers of one campaign, which take 8 bytes each."""


@dataclass(kw_only=True)
class ServeSettings:
    """How a shop is served.

    Parameters
    ----------
    host
        The address to listen on. Any but this machine's own needs a token.
    port
        By default $PORT, or else 8000. With 0, any free one.
    token
        What callers must show, for pages and API alike. By default $BASKETRY_TOKEN, which other users of the machine
        cannot see as they can a flag.
    allow_host
        A name that the server is reached by, such as that of a proxy. Repeat it for several. It needs a token.
    """

    host: str = "127.0.0.1"
    port: int | None = None
    token: str | None = None
    allow_host: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.port is None:
            given = os.environ.get("PORT", "").strip() or str(USUAL_PORT)
            if not re.fullmatch(r"[0-9]{1,5}", given):
                raise BasketryError(f"$PORT is {given[:100]!r}: set it to a number, or give --port.")
            self.port = int(given)
        require_whole("port", self.port, 0, 65_535)
        self.host = self.host.strip().strip("[]").lower()
        self.token = (os.environ.get(TOKEN, "").strip() or None) if self.token is None else self.token.strip()
        if self.token is not None and not re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},{MAX_TEXT}}}", self.token):
            raise BasketryError(
                f"The token must be {SHORTEST_TOKEN} or more ASCII characters without spaces: make one with "
                "openssl rand -hex 24."
            )
        names = [self.allow_host] if isinstance(self.allow_host, str) else self.allow_host
        for name in names:
            if not host_of(name):
                raise BasketryError(f"--allow-host {name} is no host name: give one such as basketry.example.com.")
        self.allow_host = tuple(map(host_of, names))
        if self.token is None and not all(map(is_loopback, (self.host, *self.allow_host))):
            cause = f"--host {self.host}" if not is_loopback(self.host) else "--allow-host"
            raise BasketryError(
                f"With {cause} other machines could read your customers' purchases: set ${TOKEN} or --token to a "
                f"secret of {SHORTEST_TOKEN} characters or more."
            )


def host_of(authority: str) -> str:
    """The name or address in `host:port`, or nothing if that is not its form."""
    found = re.fullmatch(r"(?:([a-z0-9_.-]+?)\.?|\[([0-9a-f:.]+)\])(?::[0-9]*)?", authority.strip().lower())
    return (found[1] or found[2]) if found else ""


def address_of(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := address_of(host)) and address.is_loopback)
