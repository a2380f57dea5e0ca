"""Every feature through Python, the command line and HTTP, cold and warm, beside its peer. Needs Linux and `bench`.

python benchmarks/everything.py [FEATURE…] [--size small] [--keep FOLDER] [--no-peers] [--cpu]

It prints Markdown. The small shop compiles the kernels, so after an edit run it before the large one.
This process imports nothing heavy, since a child's peak memory starts from its parent's.
"""

import argparse
import logging
import shutil
import tempfile
import time
from contextlib import nullcontext, redirect_stdout
from itertools import cycle
from pathlib import Path
from statistics import median

from features import ASKED, JOBS, PEERS_OF_PARTS, QUESTIONS, prepare
from harness import Run, command, in_own_process, peak_megabytes, python

NAMES = ["install", "fit", *(one.name for one in JOBS + QUESTIONS)]
QUICK, LONG = 4, 15
"""Seconds of CPU. A quick command is run three times; a long job gains nothing from a warm start, and is run once."""


def clocked(cpu, work, *arguments):
    clock = time.process_time if cpu else time.perf_counter
    start = clock()
    work(*arguments)
    return clock() - start


def typical(cpu, ask):
    """The median over different questions, for at most two seconds, after a first one that is not counted."""
    ask(0)
    times, deadline = [], time.perf_counter() + 2
    for number in range(1, ASKED):
        times.append(clocked(cpu, ask, number))
        if time.perf_counter() > deadline:
            break
    return median(times)


def least(run, feature):
    """The best of three, unless it is a slow job."""
    first = run()
    return first if first.cpu > QUICK and feature in JOBS else min(first, run(), run(), key=lambda one: one.seconds)


def fresh_copy(case, feature):
    if "{copy}" in feature.words:
        shutil.rmtree(case.copy, ignore_errors=True)
        shutil.copytree(case.folder, case.copy)


def as_command(case, feature):
    def run():
        fresh_copy(case, feature)
        return command(*(word.format_map(case.question()) for word in feature.words.split()))

    return least(run, feature)


def as_script(case, feature):
    given = {name: str(value) for name, value in case.question().items() if name != "asked"}
    code = f"import basketry as bk; globals().update({given}); shop = bk.load(folder); {feature.code}"
    return least(lambda: python("-c", code), feature)


def again(case, features, cpu):
    """In one process that has the shop open. A job is timed on its second run."""
    import basketry as bk

    logging.disable(logging.INFO)
    names, times = {"bk": bk, "shop": bk.load(case.folder)}, {}
    for feature in features:
        code = compile(feature.code, feature.name, "eval")
        scopes = [names | case.question(number) for number in range(ASKED)]
        if feature in QUESTIONS:
            times[feature.name] = typical(cpu, lambda number: eval(code, scopes[number]))  # noqa: B023
            continue
        for _ in range(2):
            fresh_copy(case, feature)
            times[feature.name] = clocked(cpu, eval, code, scopes[0])
    return times


def fit_in_parts(case, cpu):
    """The command, with the seconds of each part within it."""
    start, used = time.perf_counter(), time.process_time()
    from basketry.cli.main import main
    from basketry.shop.parts import PARTS

    times, running = {}, []

    def watch(name, kind):
        def fit(model, *arguments, plain=kind.fit, **options):
            running.append(name)
            seconds = clocked(cpu, lambda: plain(model, *arguments, **options))
            if running.pop() and not running:  # One part's fit may hold another's.
                times[name] = seconds
            return model

        kind.fit = fit

    for name, part in PARTS.items():
        watch(name, part.model_class())
    logging.disable(logging.INFO)
    with Path(case.out).open("w") as said, redirect_stdout(said):
        assert main(["fit", str(case.sales), "--out", str(case.folder)]) == 0
    return Run(time.perf_counter() - start, time.process_time() - used, peak_megabytes()), times


def of_peers(case, jobs, questions, cpu):
    from peers import Peers

    peers, found = Peers(case), {}
    for name in jobs + questions:
        label, work = getattr(peers, name)()
        found[name] = label, clocked(cpu, work) if name in jobs else typical(cpu, work)
    return found


def over_http(case, kinds):
    """For each kind, the seconds from starting a server to its answer, and the median once it is warm; the memory."""
    import os

    import numpy as np
    import serve
    import uvloop

    import basketry as bk

    async def measure(asked, cores):
        found = {}
        with serve.Server(case.folder, cores) as server:
            for kind in kinds:
                found[kind] = await server.until(asked[kind][0])
            await server.until(serve.get("health"), lambda state: state["warm"])
            for kind in kinds:
                times, failed = await serve.load(server.port, cycle(asked[kind]), 1, connections=1)
                assert not failed, kind
                found[kind] = found[kind], np.median(times)
            return found, server.megabytes()

    return uvloop.run(measure(serve.requests(bk.load(case.folder).data), os.sched_getaffinity(0)))


def spell(seconds):
    if seconds is None:
        return ""
    value, unit = (seconds, "s") if seconds >= 0.1 else (1e3 * seconds, "ms")
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2}f} {unit}"


def table(heads, rows):
    lines = [heads, ["---"] * len(heads), *rows]
    print(*(f"| {' | '.join(line)} |".replace("  ", " ") for line in lines), sep="\n", end="\n\n", flush=True)


class Report:
    def __init__(self, size, scratch, options):
        self.case, self.size, self.options = in_own_process(prepare, size, scratch), size, options
        wanted = self.wanted = options.features or NAMES
        self.jobs, self.questions = ([one for one in some if one.name in wanted] for some in (JOBS, QUESTIONS))
        jobs = [*(PEERS_OF_PARTS.values() if "fit" in wanted else ()), *(one.peer for one in self.jobs if one.peer)]
        questions = [one.peer for one in self.questions if one.peer]
        self.peers = {} if options.no_peers else in_own_process(of_peers, self.case, jobs, questions, options.cpu)

    def cost(self, run):
        return f"{spell(run.cpu if self.options.cpu else run.seconds)}, {run.megabytes:,.0f} MB"

    def peer(self, name):
        return f"{spell(self.peers[name][1])}: {self.peers[name][0]}" if name in self.peers else ""

    def fitting(self):
        case, rows = self.case, []
        words = "fit", case.sales, "--out", case.folder
        if "install" in self.wanted and self.size == "small":
            with tempfile.TemporaryDirectory() as empty:
                rows.append(["The first `fit` after installing", self.cost(command(*words, NUMBA_CACHE_DIR=empty)), ""])
        if "fit" in self.wanted:
            if self.size == "small":  # What it compiles serves the large shop too.
                command(*words)
            whole, parts = in_own_process(fit_in_parts, case, self.options.cpu)
            rest = (whole.cpu if self.options.cpu else whole.seconds) - sum(parts.values())
            rows.append(["`fit`", self.cost(whole), ""])
            rows += [[f"… {name}", spell(one), self.peer(PEERS_OF_PARTS.get(name))] for name, one in parts.items()]
            rows.append(["… starting, reading, the report and saving", spell(rest), ""])
        elif not case.folder.exists():
            command(*words)
        if rows:
            table(["Fitting", "Command", "Peer"], rows)

    def working(self):
        cold = {one.name: as_command(self.case, one) for one in self.jobs}
        warm = in_own_process(
            again, self.case, [one for one in self.jobs if cold[one.name].cpu < LONG], self.options.cpu
        )
        rows = [
            [one.name, self.cost(cold[one.name]), spell(warm.get(one.name)), self.peer(one.peer)] for one in self.jobs
        ]
        table(["Job", "Command", "Python, warm", "Peer, warm"], rows)

    def asking(self):
        case, kinds, rows = self.case, [one.request for one in self.questions if one.request], []
        warm = in_own_process(again, case, self.questions, self.options.cpu)
        served, megabytes = in_own_process(over_http, case, kinds) if kinds else ({}, None)
        for one in self.questions:
            script = as_script(case, one)
            cold = self.cost(as_command(case, one)), spell(script.cpu if self.options.cpu else script.seconds)
            http = map(spell, served.get(one.request, (None, None)))
            rows.append([one.name, *cold, spell(warm[one.name]), *http, self.peer(one.peer)])
        table(["Question", "Command", "Python, cold", "Python, warm", "HTTP, cold", "HTTP, warm", "Peer, warm"], rows)
        if kinds:
            print(f"The warm server holds {megabytes:,.0f} MB.\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("features", nargs="*", help=f"any of {', '.join(NAMES)}; by default all")
    parser.add_argument("--size", choices=["small", "large"], action="append", help="by default both")
    parser.add_argument("--keep", type=Path, help="keep the shops here, and without `fit` use those of an earlier run")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--cpu", action="store_true", help="CPU time in place of wall time, except over HTTP")
    options = parser.parse_args()
    if unknown := set(options.features) - set(NAMES):
        parser.error(f"there is no feature {min(unknown)}")
    with nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as scratch:
        for size in options.size or ("small", "large"):
            (folder := Path(scratch, size).resolve()).mkdir(parents=True, exist_ok=True)
            report = Report(size, folder, options)
            print(f"### {report.case.title}\n", flush=True)
            report.fitting()
            if report.jobs:
                report.working()
            if report.questions:
                report.asking()


if __name__ == "__main__":
    main()
