"""Real servers on free loopback ports, and a browser that fails a test on any error."""

import threading
from contextlib import ExitStack, contextmanager

import pytest
import requests

from basketry.web.server import listen, server_of, url_of
from basketry.web.settings import ServeSettings


class Site(requests.Session):
    """A running server, and a client for it."""

    def __init__(self, url, live):
        super().__init__()
        self.url, self.live, self.trust_env = url, live, False

    def request(self, method, path, **options):
        return super().request(method, self.url + path, timeout=120, **options)


@contextmanager
def serving(folder, **settings):
    chosen = ServeSettings(port=0, **settings)
    with listen(chosen) as listener:
        server = server_of(folder, chosen)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with Site(url_of(listener), server.config.app.state.live) as site:
                yield site
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def serve():
    """Start a server, which runs until the module's tests are done."""
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.delenv("BASKETRY_TOKEN", raising=False)
        yield lambda folder, **settings: stack.enter_context(serving(folder, **settings))


@pytest.fixture(scope="module")
def site(serve, small_folder):
    return serve(small_folder)


@pytest.fixture
def browse(tab):
    """Open a page of a site. A console error, a dialog or a request to another host fails the test.

    The browser logs each refusal as an error, so a test names those that it `expects`.
    """

    def open_page(site, path="/", width=1280, expects=()):
        own = site.url + "/", "data:", "blob:"
        return tab.open(site.url + path, width, lambda url: url.startswith(own), expects)

    with tab.watched():
        yield open_page
    tab.page.goto("about:blank")
