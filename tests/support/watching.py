"""A real `tmaflow watch` process, for tests that need its sockets and signals."""

import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

COMMAND = [sys.executable, "-c", "from tmaflow.cli import run; run()"]
_PATIENCE_S = 180  # the first run compiles


def eventually(find):
    """Return the first true result of a function."""
    deadline_s = time.monotonic() + _PATIENCE_S
    while not (found := find()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.05)
    return found


class Watch:
    """Runs `tmaflow watch ARGUMENTS --http 0` inside a `with`; `url` is the page's."""

    def __init__(self, *arguments, command=("watch", "--http", "0")):
        self._arguments = [*COMMAND, *command, *map(str, arguments)]

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self._out, self._err = (Path(self._folder.name, name) for name in ("out", "err"))
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(self._arguments, stdout=out, stderr=err)
        try:
            self.feed = self.said(r"Watching (.*)\. Ctrl-C")[1]
            self.url = self.said(r"The page is at (\S+)")[1]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def said(self, pattern):
        """Wait for words on standard error."""

        def find():
            ended, found = self.process.poll() is not None, re.search(pattern, self.stderr)
            assert found or not ended, self.stderr
            return found

        return eventually(find)

    def lines(self):
        """Return the whole lines on standard output so far."""
        return [json.loads(line) for line in self._out.read_bytes().split(b"\n")[:-1]]

    def request(self, path, method="GET", **headers):
        """Return the status and body."""
        connection = HTTPConnection(urlsplit(self.url).netloc, timeout=_PATIENCE_S)
        try:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def state(self):
        def ready():
            state = json.loads(self.request("/state")[1])
            return "busy" not in state and state

        return eventually(ready)

    def stop(self, number=signal.SIGTERM):
        """Send a signal, and return the exit status."""
        self.process.send_signal(number)
        return self.process.wait(_PATIENCE_S)
