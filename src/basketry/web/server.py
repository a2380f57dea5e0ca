"""Running the application on a port."""

from __future__ import annotations

import errno
import socket
import sys
from os import PathLike
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from basketry.errors import BasketryError
from basketry.web.app import create_app
from basketry.web.live import log
from basketry.web.settings import MAX_BODY, ServeSettings, address_of

TURN = 0.0002
"""Every kernel lets go of the GIL. At Python's usual 5 ms, an answer would wait that long for it each time."""


def serve(folder: str | PathLike[str], **settings: Any) -> None:
    """Serve a saved shop's pages and API, until Ctrl-C.

    Parameters
    ----------
    settings
        `host`, `port`, `token` and `allow_host`: see `basketry.web.settings.ServeSettings`.
    """
    chosen = ServeSettings(**settings)
    with listen(chosen) as listener:
        server = server_of(folder, chosen)
        sys.setswitchinterval(TURN)
        log.info(
            f"Serving {folder} at {url_of(listener)} until Ctrl-C{'; it asks for the token' * bool(chosen.token)}."
        )
        server.run([listener])


def server_of(folder: str | PathLike[str], settings: ServeSettings) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(folder, settings),
        http=Http,
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,  # Addresses name customers.
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,  # Longer than a proxy's 60 s, which would else send on a connection as it closes.
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(config)


class Http(HttpToolsProtocol):
    """Uvicorn's quick parser keeps headers of any length, and they come before the token is checked."""

    head: int | None = None
    """The bytes so far of a request whose headers have not ended."""

    def on_message_begin(self) -> None:
        self.head = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self.head = None
        super().on_headers_complete()

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if self.head is not None and not self.transport.is_closing():
            self.head += len(data)
            if self.head > MAX_BODY:
                self.send_400_response("The headers are too long.")


def listen(settings: ServeSettings) -> socket.socket:
    """Taken before the shop is read, so that a port in use is told at once. Early callers wait, and are answered."""
    host, port = settings.host, settings.port or 0
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2_048)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise BasketryError(f"Port {port} is in use: stop what listens there, or give another --port.") from None
        if isinstance(error, PermissionError):
            raise BasketryError(f"Port {port} is not yours to use: give a --port above 1023.") from None
        raise BasketryError(f"{host} is no address of this machine: give another --host, such as 0.0.0.0.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if (address := address_of(host)) and address.is_unspecified:
        host = "::1" if ":" in host else "127.0.0.1"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
