"""Drives the pages of `heddle report` in headless Chromium. `make check-report` runs it."""

import json
import os
import subprocess
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from browser import CTRL, SHIFT, Browser, start_browser

HEDDLE = Path(os.environ.get("HEDDLE", "heddle")).resolve()
DIAMOND = Path(__file__).with_name("diamond.json").resolve()
GUTTER = 112
# From a chart's top to the middle of a lane, while lanes are at their tallest.
CRITICAL_LANE, FIRST_LANE, SECOND_LANE = 9, 30, 48
HOSTILE = "</script><!--<img src=x onerror=alert(1)>\"'&amp;\u202e"

# Its one worker takes 2 s to fetch 2 GB.
SLOW_DEVICE = """
version = 1;
memories = ( { name = "host"; }, { name = "gpu"; } );
links = ( { between = ["host", "gpu"]; bandwidth = "1 GB/s"; } );
workers = ( { name = "gpu"; engine = "driver"; memory = "gpu"; depth = 1; } );
"""
COUNT_COLOURS = """((chart, top, height) => {
  const canvas = document.querySelectorAll(".lanes canvas")[chart];
  const scale = devicePixelRatio, left = Math.round(%d * scale);
  const { data } = canvas.getContext("2d")
    .getImageData(left, top * scale, canvas.width - left, height * scale);
  const shares = {};
  for (let i = 0; i < data.length; i += 4) {
    const colour = "#" + [...data.slice(i, i + 3)].map((c) => c.toString(16).padStart(2, 0)).join("");
    shares[colour] = (shares[colour] ?? 0) + 4 / data.length;
  }
  return shares;
})""".replace("%d", str(GUTTER))
BLUE, GREEN, VIOLET = "#5b93e0", "#3dbd9b", "#b085e6"


def heddle(*words: str) -> str:
    done = subprocess.run(
        [HEDDLE, *words], check=False, capture_output=True, encoding="utf-8", errors="replace"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def simulate(record: str, workflow: Path, *machine: str, scheduler: str = "fifo") -> str:
    heddle("sim", str(workflow), *machine, "--scheduler", scheduler, "--record", record)
    return record


def write_workflow(tasks: Sequence[dict[str, Any]], files: Sequence[dict[str, Any]] = ()) -> Path:
    """Each task has its `runtimeInSeconds` too."""
    parts = {"specification": {"tasks": tasks, "files": files}, "execution": {"tasks": tasks}}
    path = Path("workflow.json")
    path.write_text(json.dumps({"name": "w", "schemaVersion": "1.5", "workflow": parts}), "ascii")
    return path


def task(name: str, kernel: str, seconds: float, *parents: str) -> dict[str, Any]:
    return {"id": name, "name": kernel, "parents": parents, "runtimeInSeconds": seconds}


class Page(unittest.TestCase):
    browser: ClassVar[Browser]

    @classmethod
    def setUpClass(cls) -> None:
        cls.addClassCleanup(os.chdir, Path.cwd())
        os.chdir(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="heddle-report-")))
        Path("heddle.conf").touch()
        os.environ.update(HEDDLE_CONFIG="heddle.conf", XDG_CACHE_HOME=str(Path.cwd()))
        cls.browser = cls.enterClassContext(start_browser())
        simulate("two", DIAMOND, "--workers", "2")
        simulate("one", DIAMOND, "--workers", "1")

    def setUp(self) -> None:
        self.browser.set_screen(1200, 900)

    def tearDown(self) -> None:
        reported = self.browser.reported
        self.assertEqual(reported("Runtime.exceptionThrown"), [])
        self.assertEqual(reported("Page.javascriptDialogOpening"), [])
        logged = [each["entry"] for each in reported("Log.entryAdded")]
        self.assertEqual([each for each in logged if each["level"] == "error"], [])
        requested = {each["request"]["url"] for each in reported("Network.requestWillBeSent")}
        self.assertEqual(requested, {Path("page.html").resolve().as_uri()})

    def open(self, *records: str) -> Any:
        """Returns the figures of the runs."""
        figures = heddle("report", *records, "--json", "-o", "page.html")
        self.browser.open(Path("page.html"))
        return json.loads(figures)["runs"]

    def each(self, selector: str, expression: str = "e.textContent") -> Any:
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.browser.evaluate(f"{found}.map((e) => {expression})")

    def text(self, selector: str) -> str:
        return "|".join(self.each(f"{selector}:not([hidden], [hidden] *)"))

    def rows(self, table: str) -> list[str]:
        cells = "[...e.cells].map((cell) => cell.textContent).filter(Boolean).join('|')"
        return list(self.each(f"#{table} tbody tr", cells))

    def click(self, selector: str) -> None:
        self.assertEqual(len(self.each(selector, "e.click()")), 1)
        self.browser.settle()

    def point(self, share: float, depth: int) -> tuple[float, float]:
        """In the first chart, at a share of its time scale."""
        box = self.each(".lanes canvas", "e.getBoundingClientRect().toJSON()")[0]
        return box["x"] + GUTTER + share * (box["width"] - GUTTER), box["y"] + depth

    def assert_colours(
        self, lane: int, expected: dict[str, float], chart: int = 0, rows: range = range(-9, -6)
    ) -> None:
        """Shares of some rows of a lane's pixels; by default those above the labels. A colour is
        "#rrggbb", or a sum of the style sheet's, such as "data+data-stripe"."""
        found = self.browser.evaluate(f"{COUNT_COLOURS}({chart}, {lane + rows[0]}, {len(rows)})")
        for names, share in expected.items():
            colours = [
                name if name[0] == "#" else self.each("body", self.variable(name))[0]
                for name in names.split("+")
            ]
            total = sum(found.get(colour, 0) for colour in colours)
            self.assertAlmostEqual(total, share, delta=0.015, msg=f"{names} in {found}")

    @staticmethod
    def variable(name: str) -> str:
        return f"getComputedStyle(e).getPropertyValue('--{name}')"

    def find(self, text: str) -> None:
        self.each("#find", f"(e.focus(), e.value = {json.dumps(text)})")
        self.browser.press("Enter")

    def test_tables_compare_runs(self) -> None:
        self.open("two", "one")
        self.assertEqual(self.text("#status"), "2 simulated runs")
        self.assertEqual(
            self.rows("comparison"),
            [
                "1 fifosimulated|7.00 s|1.00×|7.00 s|0 B|71.4%|0.0%|0.0%|28.6%",
                "2 fifosimulated|10.00 s|1.43×|7.00 s|0 B|100.0%|0.0%|0.0%|0.0%",
            ],
        )
        self.assertEqual(self.rows("kernels")[0], "work|2|70.0%|7.00 s|3.50 s|3.00 s|4.00 s")
        self.assertEqual(self.rows("workers")[0], "All|4|10.00 s|0|0|4.00 s")
        self.click("#run-tabs button:last-child")
        self.assertEqual(self.rows("workers")[1:], ["cpu0 core|4|10.00 s|0|0|0"])

    def test_runs_share_a_time_scale_in_both_themes(self) -> None:
        self.open("two", "one")
        for scale, theme, card in ((1, "light", "#ffffff"), (2, "dark", "#1a1f28")):
            self.browser.set_screen(1200 + scale, 900, scale, theme)
            self.browser.settle()
            self.assert_colours(CRITICAL_LANE, {VIOLET: 0.1, BLUE: 0.4, GREEN: 0.2, card: 0.3})
            self.assert_colours(FIRST_LANE, {VIOLET: 0.1, BLUE: 0.7, GREEN: 0.2}, chart=1)

    def test_the_critical_path_and_a_kernel_stand_out(self) -> None:
        self.open("one")
        self.assert_colours(FIRST_LANE, {"ink": 0.7, BLUE: 0.3}, rows=range(6, 8))
        self.click("#only-critical")
        self.assert_colours(FIRST_LANE, {BLUE: 0.4, GREEN: 0.2})
        self.click("#only-critical")
        self.click("#legend button:first-child")
        self.assert_colours(FIRST_LANE, {BLUE: 0.7, GREEN: 0})

    def test_zoom_and_pan(self) -> None:
        self.open("one")
        for keys, shown in (
            ("+", "2.50 s to 7.50 s"),
            ("ArrowRight", "3.50 s to 8.50 s"),
            ("ArrowRight ArrowRight", "5.00 s to 10.00 s"),
            ("- -", "0 to 10.0 s"),
        ):
            self.browser.press(*keys.split())
            self.assertEqual(self.text("#range"), shown)
        x, y = self.point(0, FIRST_LANE)
        width = self.point(1, 0)[0] - x
        self.browser.mouse("Wheel", x, y, deltaX=0, deltaY=-120, modifiers=CTRL)
        self.browser.settle()
        self.assertEqual(self.text("#range"), "0 to 5.00 s")
        self.assert_colours(FIRST_LANE, {VIOLET: 0.2, BLUE: 0.8})
        self.browser.drag(x + 0.9 * width, y, -0.8 * width)
        self.assert_colours(FIRST_LANE, {BLUE: 0.8, GREEN: 0.2})
        self.click("#zoom-all")
        self.browser.drag(x + 0.7 * width, y, 0.2 * width, SHIFT)
        self.assert_colours(FIRST_LANE, {BLUE: 0.5, GREEN: 0.5})
        self.browser.press(*"+" * 40)
        self.assertRegex(self.text("#range"), r"^\d\.\d{9} s to \d\.\d{9} s$")

    def test_selection(self) -> None:
        self.open("two")
        self.browser.mouse("Moved", *self.point(0.9, SECOND_LANE))
        self.browser.mouse("Moved", *self.point(0.05, SECOND_LANE))
        self.browser.settle()
        self.assertEqual(self.text("#tooltip h3"), "No ready task")
        self.browser.drag(*self.point(0.5, CRITICAL_LANE))
        self.assertEqual(self.text("#selection h3"), "longcritical path")
        self.assertRegex(
            self.text("#selection dd"), r"^3\|work\|cpu0 core .\|4.00 s\|1.00 s to 5.00 s\|0$"
        )
        self.assertEqual(self.text("#selection .group bdi"), "first|last")
        for key, name in (("]", "last"), ("[", "long"), ("[", "first"), ("[", "first")):
            self.browser.press(key)
            self.assertEqual(self.text("#selection h3 bdi"), name)
        self.browser.press("n")
        neighbour = self.text("#selection h3 bdi")
        self.browser.press("ArrowDown")
        self.assertEqual({neighbour, self.text("#selection h3 bdi")}, {"long", "short"})
        self.click("#selection .group:last-child button")
        self.assertEqual(self.text("#selection h3 bdi"), "last")
        self.browser.press("Escape")
        self.assertEqual(self.text("#selection h3"), "")
        for wanted, name in (("#2", "short"), ("merge", "last"), ("irs", "first")):
            self.find(wanted)
            self.assertEqual(self.text("#selection h3 bdi"), name)
        self.find("absent")
        self.assertEqual(self.each("#find", "e.ariaInvalid"), ["true"])

    def test_a_device_waits_for_data(self) -> None:
        Path("machine.conf").write_text(SLOW_DEVICE, "ascii")
        tasks = [task(name, "step", 6) | {"inputFiles": [name]} for name in "abcd"]
        files = [{"id": name, "sizeInBytes": 2 * 10**9} for name in "abcd"]
        self.open(simulate("gpu", write_workflow(tasks, files), "--machine", "machine.conf"))
        self.assert_colours(FIRST_LANE, {"data+data-stripe": 0.25, BLUE: 0.75})
        self.assertEqual(self.rows("workers")[1], "gpu|4|24.00 s|8.00 s|0|0")
        self.assertEqual(self.rows("copies"), ["gpu copy in|4|8.00 GB|8.00 s|1.00 GB/s"])
        self.browser.mouse("Moved", *self.point(0.03, FIRST_LANE))
        self.browser.settle()
        self.assertEqual(self.text("#tooltip dd"), "gpu|a|2.00 s|0 to 2.00 s")
        height = self.each(".lanes", "e.clientHeight")[0]
        self.click("#engines")
        self.assertLess(self.each(".lanes", "e.clientHeight")[0], height)

    def test_idle_time_keeps_its_share_however_thin_the_tasks(self) -> None:
        """`debug` runs one task at a time, so one of each pair is kept waiting for 1 s in 4."""
        for pairs in (3, 4000):
            tasks = []
            for i in range(pairs):
                before = [f"{side}{i - 1}" for side in "ab" if i]
                tasks += [task(f"a{i}", "quick", 1, *before), task(f"b{i}", "slow", 3, *before)]
            self.open(simulate("pairs", write_workflow(tasks), "--workers", "2", scheduler="debug"))
            self.assert_colours(FIRST_LANE, {BLUE: 0.75, GREEN: 0.25})
            idle = {"scheduler+scheduler-stripe": 0.25, "no-task": 0.75}
            self.assert_colours(SECOND_LANE, idle, rows=range(-9, 8))
        self.find("b3210")
        neighbours = sorted(self.each("#selection .group bdi"))
        self.assertEqual(neighbours, ["a3209", "a3211", "b3209", "b3211"])
        self.assertEqual(self.text("#range"), "12836.5 s to 12848.5 s")

    def test_hundreds_of_lanes_scroll(self) -> None:
        tasks = [task(f"t{i}", f"kernel {i} x", 1 + i) for i in range(600)]
        self.open(simulate("wide", write_workflow(tasks), "--workers", "600"))
        self.assertLess(self.each(".lanes canvas", "e.height")[0], 900)
        self.click("#tall")
        self.browser.press("n", *["ArrowDown"] * 40)
        self.assertIn("|cpu0 core 40|", self.text("#selection dd"))
        self.assertGreater(self.each(".lanes", "e.scrollTop")[0], 0)
        self.assertEqual(self.rows("workers")[-1], "Show more (521 left)")
        self.click("#workers button")
        self.assertEqual(len(self.rows("workers")), 601)

    def test_names_stay_text(self) -> None:
        tasks = [task(HOSTILE, f"{HOSTILE}k", 2), task("W" * 100_000, "M" * 100_000, 1, HOSTILE)]
        Path("<img src=x>.conf").write_text(SLOW_DEVICE, "ascii")
        simulate("plain", write_workflow(tasks), "--machine", "./<img src=x>.conf")
        record = Path("plain").rename(os.fsdecode(b"<b>\xff&'\"<!--"))
        self.browser.set_screen(400, 900)
        self.open(str(record))
        self.assertEqual(self.each("#kernels bdi")[0], f"{HOSTILE}k")
        self.assertEqual(self.text(".caption bdi"), "fifo|<img src=x>|<b>\ufffd&'\"<!--")
        self.browser.press("]")
        self.assertEqual(self.text("#selection h3 bdi"), HOSTILE)
        self.browser.press("]")
        self.assertEqual(self.text("#selection h3 bdi"), "W" * 1000 + "…")
        self.assertEqual(self.each("img, bdi *"), [])
        self.assertEqual(self.each("html", "e.scrollWidth - e.clientWidth"), [0])

    def test_real_cut_off_and_empty_records_are_labelled(self) -> None:
        profiled = ("run", "--profiler", "record", "--set", "record.output=real")
        heddle(*profiled, "cholesky", "--size", "256", "--tile", "64")
        whole = Path("real").read_bytes()
        Path("cut").write_bytes(whole[:-3])
        Path("stump").write_bytes(whole[:200])
        runs = self.open("stump", "real", "cut")
        self.assertEqual(runs[0]["tasks"], 0)
        self.assertEqual(self.text("#status"), "3 real runs")
        badges = self.each(".caption h3", "e.querySelector('.badge')?.textContent ?? ''")
        self.assertEqual(badges, ["cut off", "", "cut off"])
        self.click("#only-critical")
        self.browser.drag(*self.point(0.5, FIRST_LANE))
        self.browser.press("n", "]", "Enter", "+")
        self.assertNotIn("NaN", self.text("main"))

    def test_the_policy_admits_no_other_script(self) -> None:
        self.open("one")
        page = Path("page.html")
        stowaway = "<script>document.body.id = 'entered'</script></body>"
        page.write_text(page.read_text("utf-8").replace("</body>", stowaway), "utf-8")
        self.browser.open(page)
        self.assertEqual(self.each("body", "e.id"), [""])
        self.assertEqual(self.text("#status"), "1 simulated run")
        self.open("one")


if __name__ == "__main__":
    unittest.main()
