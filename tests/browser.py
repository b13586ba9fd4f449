"""Headless Chromium, driven through its DevTools pipe."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from support import PATIENCE

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1200,900",
    # The sandbox does not start as root, and the only pages are the tests' own files.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Browser:
    def __init__(self, process):
        self.process, self.session, self.unread, self.events = process, {}, b"", []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            piece = self.process.stdout.read1()
            assert piece, "Chromium ended"
            self.unread += piece
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (reply := self.receive()):
            self.events.append(reply)
        return reply["result"]

    def seen(self, method):
        """The parameters of each event of this kind since the page was opened."""
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path):
        self.evaluate("0")
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self.receive())

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return reply["result"]["value"]


@contextmanager
def chromium(profile):
    program = shutil.which("chromium")
    if program is None:
        leave = pytest.fail if os.environ.get("CI") else pytest.skip
        leave("Chromium is missing; scripts/install-chromium installs it")
    # It reads commands from descriptor 3, and answers on 4.
    script = f'exec timeout {PATIENCE} "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
    arguments = ["sh", "-c", script, "sh", program, *FLAGS, f"--user-data-dir={profile}"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
