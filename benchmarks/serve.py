"""`basketry serve` on the Instacart shop: time to ready, throughput, latency and memory, also across a new save.

The server has one core and this script, which makes the load, another. It reads /proc, so it needs Linux.
"""

import argparse
import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import polars as pl
import uvloop
from harness import DATA, show

import basketry as bk

CLOCK = time.perf_counter
CONNECTIONS, PREPARED = 8, 20_000
TARGETS = {"related": 1_000, "search": 1_000} | dict.fromkeys(("buy-again", "discover", "next-basket", "cart"), 300)


def get(name, **parameters):
    return f"GET /api/{name}?{urlencode(parameters, doseq=True)} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def post(name, **fields):
    body = json.dumps(fields)
    head = f"POST /api/{name} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def requests(data):
    """Half of the products are drawn by their sales and half evenly. Carts are real baskets, half with a customer."""
    random, sales = np.random.default_rng(0), data.baskets_per_product
    chance = (sales / sales.sum() + 1 / len(sales)) / 2
    products = data.products[random.choice(len(sales), PREPARED, p=chance)]
    customers = data.customer_ids.ids.sample(PREPARED, with_replacement=True, seed=0).to_list()
    lines = data.to_frame().group_by("basket", maintain_order=True).agg("product", who=pl.first("customer"))
    carts = lines.sample(PREPARED, with_replacement=True, seed=0).select("product", "who").rows()

    def query(name):
        text = " ".join(name.lower().split()[-int(random.integers(1, 4)) :])
        at, kind = int(random.integers(len(text))), random.integers(4)
        typo, unfinished = {"q": text[:at] + text[at + 1 :]}, {"q": text[: max(at, 3)], "prefix": True}
        return (typo, unfinished, {"q": text}, {"q": text})[kind]

    ids = products["product"].to_list()
    return {
        "related": [get("related", product=one) for one in ids],
        "search": [get("search", **query(name)) for name in products["name"]],
        **{shelf: [get("recommend", customer=one, shelf=shelf) for one in customers] for shelf in list(TARGETS)[2:5]},
        "cart": [post("cart", products=cart, customer=who if n % 2 else None) for n, (cart, who) in enumerate(carts)],
        "next-basket, with exclusions": [
            get("recommend", customer=one, exclude=ids[n : n + 3]) for n, one in enumerate(customers)
        ],
        "health, which is HTTP alone": [get("health")],
        "visitor's history": [post("visitor", history=[cart]) for cart, _ in carts],
        **{
            f"related, by {by}": [get("related", product=one, by=by) for one in ids]
            for by in ("llr", "next", "similar")
        },
    }


async def ask(connection, request):
    reader, writer = connection
    writer.write(request)
    head = await reader.readuntil(b"\r\n\r\n")
    return head[9:12] == b"200", await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))


async def load(port, asked, seconds, rate=None, connections=CONNECTIONS):
    """Each request's seconds, and how many failed.

    With a rate, requests fall due at random whatever the server does, and are timed from then. Otherwise each
    connection asks again as soon as it is answered.
    """
    connections = [await asyncio.open_connection("127.0.0.1", port) for _ in range(connections * (8 if rate else 1))]
    gaps = np.random.default_rng(1).exponential(1 / rate, int(rate * seconds)) if rate else None
    start, times, failed = CLOCK(), [], 0
    due = iter((start + gaps.cumsum()).tolist()) if rate else iter(CLOCK, None)

    async def work(connection):
        nonlocal failed
        for moment in due:
            if max(moment, CLOCK()) > start + seconds:
                break
            if moment > CLOCK():
                await asyncio.sleep(moment - CLOCK())
            moment = min(moment, CLOCK())  # A timer may wake a millisecond early.
            is_fine, _ = await ask(connection, next(asked))
            failed += not is_fine
            times.append(CLOCK() - moment)
        connection[1].close()

    await asyncio.gather(*map(work, connections))
    return np.array(times), failed


class Server:
    def __init__(self, folder, cores):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.started = CLOCK()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "basketry", "serve", folder, "--port", str(self.port)],
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()

    async def until(self, request, is_so=lambda answer: True):
        """The seconds from the start to such an answer."""
        while self.process.poll() is None:
            try:
                connection = await asyncio.open_connection("127.0.0.1", self.port)
            except OSError:
                await asyncio.sleep(0.01)
                continue
            is_fine, body = await ask(connection, request)
            connection[1].close()
            if is_fine and is_so(json.loads(body)):
                return CLOCK() - self.started
            await asyncio.sleep(0.02)
        raise SystemExit("The server has ended.")

    def cpu(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self):
        return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024


def latency(times, failed):
    p50, p99, most = 1_000 * np.quantile(times, [0.5, 0.99, 1])
    return f"p50 {p50:4.1f} ms, p99 {p99:4.1f} ms, most {most:3.0f} ms, {failed} of {len(times):,} failed"


async def start_up(server, asked):
    health, cpu = await server.until(get("health")), server.cpu()
    answered = [await server.until(asked[kind][0]) for kind in TARGETS]
    warm = await server.until(get("health"), lambda state: state["warm"])
    show("Start: /api/health answers", f"{health:.2f} s ({cpu:.2f} s of CPU)")
    show(
        "  one of each kind is answered; all is warm",
        f"{answered[-1]:.2f} s; {warm:.2f} s ({server.cpu():.2f} s of CPU)",
    )


async def speeds(server, asked, seconds):
    for kind, prepared in asked.items():
        await server.until(prepared[-1])  # A rarer kind builds its index on first use.
        cpu, start, stream = server.cpu(), CLOCK(), cycle(prepared)
        times, failed = await load(server.port, stream, seconds if kind in TARGETS else seconds / 2)
        each = 1_000 * (server.cpu() - cpu) / len(times)
        show(kind, f"{len(times) / (CLOCK() - start):5,.0f} a second, {each:.2f} ms of CPU each, {failed} failed")
        if kind in TARGETS:
            rate = TARGETS[kind] // 2
            show(f"  at {rate} a second", latency(*await load(server.port, stream, seconds, rate)))


def mixed(asked):
    """Each kind at a sixth of half its target: together, half a core's worth at the targets' speed."""
    shares = {kind: rate // 100 for kind, rate in TARGETS.items()}
    streams = {kind: cycle(asked[kind]) for kind in TARGETS}
    order = np.random.default_rng(2).permutation([kind for kind, n in shares.items() for _ in range(100 * n)])
    return (next(streams[kind]) for kind in cycle(order)), sum(TARGETS.values()) / 2 / len(TARGETS)


async def swaps(server, asked, folder, saves):
    """The folder that is served is a link, which is turned from one save of the shop to another."""
    stream, rate = mixed(asked)
    for save in saves:
        loading, start = asyncio.create_task(load(server.port, stream, 4, rate)), CLOCK() - server.started
        folder.with_name("next").symlink_to(save)
        folder.with_name("next").replace(folder)
        generation = json.loads((save / "manifest.json").read_text())["generation"]
        took = await server.until(get("health"), lambda state, new=generation: state["generation"] == new) - start
        show(f"A new save, at {rate:.0f} mixed requests a second", latency(*await loading))
        show("  it answers after; memory then", f"{took:.1f} s; {server.megabytes():.0f} MB")


async def soak(server, asked, minutes):
    stream, rate = mixed(asked)
    for minute in range(1, minutes + 1):
        times, failed = await load(server.port, stream, 60, rate)
        show(
            f"Minute {minute}, at {rate:.0f} mixed requests a second",
            f"{server.megabytes():.0f} MB, {latency(times, failed)}",
        )


def second_save(shop, copy):
    """The same files under the next generation's name."""
    manifest = json.loads((shop / "manifest.json").read_text())
    copy.mkdir()
    (copy / "save-999999.basketry").symlink_to(shop / manifest["generation"])
    (copy / "manifest.json").write_text(json.dumps(manifest | {"generation": "save-999999.basketry"}))
    return copy


async def measure(shop, scratch, options):
    asked, cores, folder = requests(bk.load(shop).data), sorted(os.sched_getaffinity(0)), scratch / "served"
    folder.symlink_to(shop)
    os.sched_setaffinity(0, cores[-1:])
    with Server(folder, cores[:1]) as server:  # The first start may compile kernels.
        await server.until(get("health"), lambda state: state["warm"])
    with Server(folder, cores[:1]) as server:
        await start_up(server, asked)
        await speeds(server, asked, options.seconds)
        await swaps(server, asked, folder, [second_save(shop, scratch / "copy"), shop] * 2)
        await soak(server, asked, options.minutes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shop", type=Path, help="a saved shop; by default Instacart is fitted, which takes minutes")
    parser.add_argument("--seconds", type=float, default=4, help="for each kind of request and rate")
    parser.add_argument("--minutes", type=int, default=0, help="of a long run that watches memory, such as 10")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        shop = (options.shop or Path(scratch, "shop")).resolve()
        if options.shop is None:
            bk.fit(DATA / "instacart").save(shop)
        uvloop.run(measure(shop, Path(scratch), options))


if __name__ == "__main__":
    main()
