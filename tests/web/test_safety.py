import os
import re
import signal
import socket
import subprocess
import sys
from time import time

import pytest
import requests

from basketry.errors import BasketryError
from basketry.web.guard import COOKIE, Guard, Lock
from basketry.web.pages.frame import flagged
from basketry.web.settings import ServeSettings

TOKEN = "a-token-for-these-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def locked(serve, small_folder):
    return serve(small_folder, token=TOKEN, allow_host=["Shop.Example:443"])


def test_only_our_own_names_are_answered(site, locked):
    def status(host, server=site):
        return server.get("/api/health", headers={"Host": host} | BEARER).status_code

    assert [status(host) for host in ("localhost:1", "LOCALHOST.", "127.0.0.1", "[::1]:80")] == [200] * 4
    assert [status(host) for host in ("shop.example", "localhost.example", "a@localhost", "192.0.2.1", "")] == [400] * 5
    assert [status(host, locked) for host in ("shop.example", "other.example")] == [200, 400]
    page = site.get("/customers", headers={"Host": "shop.example"})
    assert (page.status_code, "--allow-host" in page.text, "c12" in page.text) == (400, True, False)


def test_a_server_on_every_address_answers_to_addresses_but_not_to_any_name():
    guard = Guard(None, ServeSettings(host="0.0.0.0", token=TOKEN), None)
    assert [guard._is_ours(host) for host in (b"192.0.2.1:8000", b"[2001:db8::1]", b"shop.example")] == [
        True,
        True,
        False,
    ]


def test_other_sites_can_link_here_but_neither_read_nor_post(site):
    def status(method, **headers):
        answer = site.request(
            method, "/campaigns", headers={name.replace("_", "-"): one for name, one in headers.items()}
        )
        assert not any(name.lower().startswith("access-control") for name in answer.headers)
        return answer.status_code

    assert status("GET", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document") == 200
    assert status("POST", Origin=site.url) == 200
    assert status("GET", Sec_Fetch_Site="same-site", Sec_Fetch_Dest="empty") == 403
    assert status("POST", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document") == 403
    assert [status(method, Origin="http://localhost:1") for method in ("GET", "POST", "OPTIONS")] == [403] * 3
    assert status("POST", Origin="null") == 403


def test_answers_are_private_and_pages_run_only_our_scripts(site):
    for path in "/customer?id=c1", "/api/health", "/nothing":
        headers = site.get(path).headers
        assert (headers["cache-control"], headers["x-content-type-options"]) == ("no-store", "nosniff")
        assert "default-src 'none'; script-src 'self';" in headers["content-security-policy"]


def test_a_proxy_needs_a_token(site, locked):
    forwarded = {"X-Forwarded-For": "192.0.2.1"}
    assert "BASKETRY_TOKEN" in site.get("/api/health", headers=forwarded).json()["detail"]
    assert locked.get("/api/health", headers=forwarded | BEARER).ok


def test_every_address_needs_the_token(locked):
    paths = [*locked.get("/openapi.json", headers=BEARER).json()["paths"], "/openapi.json", "/list", "/offers.csv"]
    paths += ["/", "/segments", "/customers", "/customer?id=c1", "/products", "/shopper", "/campaigns", "/docs"]
    wrong = [{}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": "Bearer é"}, {"Cookie": f"{COOKIE}={TOKEN}"}]
    wrong += [
        {"Cookie": f"{COOKIE}={one}"} for one in (Lock(TOKEN).cookie(int(time()) - 1), Lock("other").cookie(), "²")
    ]
    for path in paths:
        for headers in wrong:
            answer = locked.get(path, headers=headers)
            assert (path, answer.status_code, "Oats" in answer.text) == (path, 401, False)
    assert locked.post("/campaigns").status_code == 401
    assert locked.get("/static/%2e%2e/templates/frame.html").status_code == 404
    assert locked.get("/openapi.json", headers=BEARER).json()["security"] == [{"token": []}]


def test_endless_headers_end_the_connection_and_a_caller_may_hang_up(locked, caplog):
    address = "127.0.0.1", int(locked.url.rpartition(":")[2])
    head = f"POST /api/cart HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n".encode()
    with socket.create_connection(address) as caller:
        caller.sendall(head + b"Content-Length: 99\r\n\r\n{")
    with socket.create_connection(address, timeout=60) as caller, pytest.raises(ConnectionError):
        caller.sendall(head + b"Long: " + b"a" * 30_000_000)
    assert locked.get("/api/health", headers=BEARER).ok
    assert not any(record.exc_info for record in caplog.records)


def test_signing_in_leads_only_to_our_own_pages(locked):
    for wanted, location in ("product?id=000", "./product?id=000"), ("//shop.example/", "./"):
        answer = locked.post("/sign-in", data={"token": TOKEN, "next": wanted}, allow_redirects=False)
        locked.cookies.clear()
        assert answer.headers["location"] == location
        assert "HttpOnly" in answer.headers["set-cookie"] and TOKEN not in answer.headers["set-cookie"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--host 0.0.0.0", "With --host 0.0.0.0 other machines could read"),
        ("--host=", "other machines could read"),
        ("--allow-host shop.example", "With --allow-host other machines"),
        ("--token short", "16 or more"),
        (f"--token {TOKEN} --allow-host https://shop.example", "is no host name"),
        ("--port 70000", "from 0 to 65,535"),
        ("--port 0", "holds no saved shop"),
    ],
)
def test_unsafe_or_wrong_settings_are_refused(basketry, tmp_path, monkeypatch, flags, words):
    monkeypatch.delenv("BASKETRY_TOKEN", raising=False)
    done = basketry("serve", tmp_path, *flags.split())
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert words in done.err


def test_a_port_in_use_is_named(basketry, small_folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = basketry("serve", small_folder, "--port", taken.getsockname()[1])
    assert (done.status, "is in use" in done.err) == (2, True)


def test_the_environment_gives_the_port_and_the_token(monkeypatch):
    monkeypatch.setenv("PORT", "8123")
    monkeypatch.setenv("BASKETRY_TOKEN", TOKEN)
    assert (ServeSettings().port, ServeSettings(port=9).port, ServeSettings(host="::").token) == (8123, 9, TOKEN)
    monkeypatch.setenv("PORT", "http")
    with pytest.raises(BasketryError, match="PORT is 'http'"):
        ServeSettings()


def test_the_command_serves_on_loopback_and_logs_no_customer(small_folder):
    command = [sys.executable, "-m", "basketry", "serve", small_folder]
    environment = os.environ | {"PORT": "0", "BASKETRY_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
            with requests.Session() as client:
                client.trust_env = False
                assert (
                    client.get(f"{url}/api/recommend?customer=c1", headers=BEARER, timeout=120).json()[0]["rank"] == 1
                )
            server.send_signal(signal.SIGINT)
            assert (server.communicate(timeout=30)[1], server.returncode) == ("", 130)
        finally:
            server.kill()


def test_a_flag_in_a_message_is_set_as_code_and_the_rest_stays_text():
    assert flagged("<b> (--column time=NAME)") == "&lt;b&gt; (<code>--column time=NAME</code>)"
