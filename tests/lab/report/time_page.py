"""Prints, as JSON, how long a report takes to open and to redraw in headless Chromium."""

import argparse
import json
import statistics
import time
from pathlib import Path

from browser import BrowserError, start_browser

# From the whole run down to single tasks.
KEYS = ["+", "ArrowRight", "ArrowLeft"] * 14
LAST_REDRAW = "performance.getEntriesByName('redraw')[0].duration"


def measure(page: Path) -> dict[str, float]:
    with start_browser() as browser:
        browser.set_screen(1920, 1080)
        start = time.perf_counter()
        browser.open(page)
        opening = time.perf_counter() - start
        redraws = []
        for key in KEYS:
            browser.press(key)
            redraws.append(browser.evaluate(LAST_REDRAW))
        if errors := browser.reported("Runtime.exceptionThrown"):
            raise BrowserError(f"the page failed: {errors}")
    return {
        "open_s": opening,
        "redraw_ms": statistics.median(redraws),
        "slowest_redraw_ms": max(redraws),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    print(json.dumps(measure(parser.parse_args().page)))
