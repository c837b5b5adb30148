"""Times `heddle report` on a million tasks, and its page in headless Chromium."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from report import Target, amount, note, print_table
from runner import PROGRAMS, BenchError, Command, Runner, Samples

TIME_PAGE = Path(__file__).parents[2] / "lab/report/time_page.py"
TILES = 181  # which makes 1,004,731 tasks
WORKER_COUNTS = ("4", "64", "512")
OPENING_SECONDS = 3
REDRAW_MS = 100


def has_chromium() -> bool:
    names = (os.environ.get("CHROMIUM", ""), "chromium-headless-shell", "chromium")
    return any(map(shutil.which, names))


def write_page(runner: Runner, record: Path, page: Path) -> dict[str, float]:
    start = time.perf_counter()
    figures = runner.run(Command(("./heddle", "report", str(record), "-o", str(page), "--json")))
    return {"write_s": time.perf_counter() - start, "tasks": figures["runs"][0]["tasks"]}


def measure(runner: Runner) -> list[Target]:
    graph, record, page = (runner.scratch / name for name in ("graph", "record", "page.html"))
    if subprocess.run(
        (PROGRAMS / "cholesky-graph", str(TILES), "256", graph), check=False
    ).returncode:
        raise BenchError("cholesky-graph failed")
    if not has_chromium():
        note("not opening the report, which needs chromium-headless-shell")
    timing = Command((sys.executable, "-B", str(TIME_PAGE), str(page)))
    repeats = range(min(runner.repeats, 3))
    rows, openings, redraws = [], [], []
    for workers in WORKER_COUNTS:
        options = ("--workers", workers, "--scheduler", "ws", "--record", str(record), "--json")
        runner.run(Command(("./heddle", "sim", str(graph), *options)))
        written = Samples([write_page(runner, record, page) for _ in repeats])
        row = [written.median("tasks"), written.median("write_s"), page.stat().st_size / 1e6]
        shown: list[float | None] = [None] * 3
        if has_chromium():
            opened = Samples([runner.run(timing) for _ in repeats])
            shown = [opened.median(key) for key in ("open_s", "redraw_ms", "slowest_redraw_ms")]
            openings.append(opened.median("open_s"))
            redraws.append(opened.median("slowest_redraw_ms"))
        rows.append([f"{workers} workers", *map(amount, (*row, *shown))])
    header = ("Report", "tasks", "s to write", "MB", "s to open", "ms a redraw", "slowest")
    print_table(header, rows)

    def target(what: str, unit: str, figures: list[float], limit: float) -> Target:
        name = f"report of a million tasks, {what}"
        return Target(name, unit, max(figures, default=None), limit if figures else None)

    return [
        target("opening", "s", openings, OPENING_SECONDS),
        target("slowest redraw", "ms", redraws, REDRAW_MS),
    ]
