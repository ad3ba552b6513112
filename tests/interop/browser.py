"""Headless Chromium driven through its DevTools pipe. Calls go to the tab in `session`."""

import base64
import json
import os
import re
import select
import subprocess
from pathlib import Path
from typing import Any

from peers import HOST, PATIENCE, wait_for

FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}", "--hide-scrollbars",
    "--disable-dev-shm-usage", "--remote-debugging-pipe",
]


class Browser:
    def __init__(self, folder: Path) -> None:
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        # It reads commands from descriptor 3, and answers on 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >browser.log 2>&1', "sh",
             os.environ.get("CHROMIUM", "chromium"), *FLAGS, *as_root,
             f"--user-data-dir={folder / 'profile'}", "about:blank"],
            cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.log_path = folder / "browser.log"
        self.unread = b""
        self.session: dict[str, str] = {}
        self.errors: list[str] = []  # From scripts, the security policy and the network.

    def open_tab(self) -> dict[str, str]:
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")
        self.call("Log.enable")
        return self.session

    def receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.unread:
            is_ready = select.select([self.process.stdout], [], [], PATIENCE)[0]
            if not (more := self.process.stdout.read(1 << 16) if is_ready else b""):
                raise AssertionError(f"Chromium has stopped\n{self.log_path.read_text()[-2000:]}")
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method: str, **parameters: Any) -> Any:
        assert self.process.stdin
        command = {"id": 1, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        while "id" not in (message := self.receive()):
            event = message["params"]
            if "exceptionDetails" in event or event.get("entry", {}).get("level") == "error":
                self.errors.append(json.dumps(event))
        if "error" in message or "exceptionDetails" in message["result"]:
            raise AssertionError(f"{command} gave {message}")
        return message["result"]

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        return reply["result"].get("value")

    def texts(self, selector: str) -> Any:
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             ".map(element => element.textContent)")

    def wait_for_text(self, selector: str, pattern: str) -> None:
        def is_shown() -> bool:
            try:
                return any(re.search(pattern, text) for text in self.texts(selector))
            except AssertionError as error:
                if re.search("navigated|context was destroyed|find context", str(error)):
                    return False
                raise
        wait_for(f"{pattern} in {selector}", is_shown)

    def choose_file(self, selector: str, path: Path) -> None:
        found = self.call("Runtime.evaluate",
                          expression=f"document.querySelector({json.dumps(selector)})")
        self.call("DOM.setFileInputFiles", files=[str(path)], objectId=found["result"]["objectId"])

    def photograph(self, stem: Path, width: int, height: int) -> None:
        """Writes STEM-light.png and STEM-dark.png."""
        for scheme in ("light", "dark"):
            self.call("Emulation.setEmulatedMedia",
                      features=[{"name": "prefers-color-scheme", "value": scheme}])
            self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                      deviceScaleFactor=1, mobile=False)
            picture = self.call("Page.captureScreenshot")["data"]
            Path(f"{stem}-{scheme}.png").write_bytes(base64.b64decode(picture))

    def close(self) -> None:
        """It exits when its pipe closes."""
        try:
            self.process.communicate(timeout=PATIENCE)
        finally:
            self.process.kill()
