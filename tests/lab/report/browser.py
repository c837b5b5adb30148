"""Drives headless Chromium through the DevTools protocol, over pipes, on local files only."""

import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PROGRAM_NAMES = ("chromium-headless-shell", "chromium")
PATIENCE_SECONDS = 120
CTRL, SHIFT = 2, 8
NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


class BrowserError(Exception):
    """The browser is absent or silent, or refused a command."""


def find_chromium() -> str | None:
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, PROGRAM_NAMES)), None)


class Browser:
    """One tab. `events` has all that it reported since the last page was opened."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.commands, self.replies = process.stdin, process.stdout
        self.unread = b""
        self.last_id = 0
        self.events: list[dict[str, Any]] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.unread:
            if not select.select([self.replies], [], [], PATIENCE_SECONDS)[0]:
                raise BrowserError("Chromium does not answer")
            if not (more := os.read(self.replies.fileno(), 1 << 20)):
                raise BrowserError("Chromium has ended")
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **parameters: Any) -> Any:
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": parameters, **self.session}
        self.commands.write(json.dumps(command).encode() + b"\0")
        self.commands.flush()
        while (reply := self.receive()).get("id") != self.last_id:
            pass
        if "error" in reply:
            raise BrowserError(f"{method}: {reply['error']}")
        return reply["result"]

    def reported(self, method: str) -> list[dict[str, Any]]:
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, expression: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in reply:
            raise BrowserError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def settle(self) -> None:
        self.evaluate(NEXT_FRAME)

    def set_screen(self, width: int, height: int, scale: float = 1, theme: str = "light") -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.call("Emulation.setEmulatedMedia", features=features)

    def open(self, page: Path) -> None:
        """Returns once the page is drawn."""
        self.events.clear()
        self.call("Page.navigate", url=page.resolve().as_uri())
        while not self.reported("Page.loadEventFired"):
            self.receive()
        self.settle()

    def press(self, *keys: str) -> None:
        for key in keys:
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key)
        self.settle()

    def mouse(self, kind: str, x: float, y: float, **more: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)

    def drag(self, x: float, y: float, distance: float = 0, modifiers: int = 0) -> None:
        """With no distance, a click."""
        held = {"button": "left", "clickCount": 1, "modifiers": modifiers}
        self.mouse("Pressed", x, y, **held)
        self.mouse("Moved", x + distance, y, **held)
        self.mouse("Released", x + distance, y, **held)
        self.settle()

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


@contextmanager
def start_browser() -> Iterator[Browser]:
    if not (program := find_chromium()):
        raise BrowserError("install chromium-headless-shell, or set CHROMIUM to a browser's path")
    options = [
        "--headless",
        "--remote-debugging-pipe",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    if os.geteuid() == 0:
        options.append("--no-sandbox")  # Chromium does not start as root otherwise
    # The protocol is on descriptors 3 and 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
    with (
        tempfile.TemporaryDirectory(prefix="heddle-chromium-", ignore_cleanup_errors=True) as home,
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            [*shell, program, *options, f"--user-data-dir={home}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
        ) as process,
    ):
        try:
            yield Browser(process)
        except BrowserError as error:
            log.seek(0)
            raise BrowserError(f"{error}\n{log.read()}") from error
        finally:
            assert process.stdin
            process.stdin.close()  # which asks it to end
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
