"""What a task costs when Python submits it, beside the standard library's thread pool."""

import subprocess
from pathlib import Path

from report import Target, amount, note, print_table
from runner import Command, Runner

PYTHON = "python/venv/bin/python"
PROGRAM = Path(__file__).resolve().parents[1] / "python_submit.py"
TASKS = 65_536
CASES = {
    "pool": "ThreadPoolExecutor",
    "function": "a Python function",
    "operand": "the same, with an operand",
    "slice": "the same, with a fresh slice",
    "portable": "portable source, with an operand",
    "operator": "an operator, in place",
}
TARGET = "empty Python task, against ThreadPoolExecutor"


def measure(runner: Runner) -> list[Target]:
    made = subprocess.run(["make", "--silent", "installed-wheel"], capture_output=True, check=False)
    if made.returncode:
        note("skipping python, since `make installed-wheel` fails")
        return [Target(TARGET, "ns", None, None)]
    commands = {case: Command((PYTHON, "-B", str(PROGRAM), case, str(TASKS))) for case in CASES}
    results = runner.interleave(commands)
    rows = [
        [CASES[case], *runs.spread("task_ns"), amount(runs.median("processor_ns"))]
        for case, runs in results.items()
    ]
    print_table(("Empty tasks from Python", "ns", "range", "ns of processor"), rows)
    own, pool = (results[case].median("task_ns") for case in ("function", "pool"))
    return [Target(TARGET, "ns", own, pool)]
