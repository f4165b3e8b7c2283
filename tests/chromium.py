"""Just enough of Chromium's DevTools protocol, over pipes, to open a file and measure it."""

import base64
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--remote-debugging-pipe",
]  # fmt: skip


class Tab:
    def __init__(self, process):
        self._process, self._ids, self._unread, self._session = process, count(1), b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")

    def _message(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read(1 << 20)
            assert more, "Chromium stopped"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, *, until=None, **params):
        """The result, once it has come and so has the event `until`."""
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        reply = None
        while reply is None or until:
            message = self._message()
            reply = message if message.get("id") == request["id"] else reply
            until = None if message.get("method") == until else until
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, path, width, media="screen", scale=1):
        size = {"width": width, "height": 800, "deviceScaleFactor": scale, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Emulation.setEmulatedMedia", media=media)
        self.call("Page.navigate", url=path.as_uri(), until="Page.loadEventFired")

    def value(self, script):
        found = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in found, found
        return found["result"]["value"]

    def pdf(self):
        return base64.b64decode(self.call("Page.printToPDF")["data"])


@contextmanager
def tab(profile):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    assert program, "This test needs chromium on the PATH."
    as_root = ["--no-sandbox"] * (os.geteuid() == 0)  # It will not start as root otherwise.
    # Chromium reads commands on descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *FLAGS, *as_root]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*command, f"--user-data-dir={profile}"], **pipes) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()
