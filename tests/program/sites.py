"""One server and a cluster with real kubelets behind one interface, for stories that must end alike on both.

Each has the nodes `node-1`, with two L40S, and `node-2`, with two H100. Jobs and the test share `folder`.
"""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios

from harness import PATIENCE, Berth, as_text, eventually
from kubelets import Shared

MODELS = {"node-1": "L40S", "node-2": "H100-80GB"}


class Site(Berth):
    """A cluster if `kubelets` is given, in their present namespace. Jobs reach programs of `inside` at `address`."""

    def __init__(self, berth, kubelets=None):
        super().__init__(berth.program, berth.folder)
        self.kubelets, self.namespace, self.env = kubelets, "default", berth.env
        self.inside, self.options, self.address = [], [], "127.0.0.1"
        if kubelets:
            self.namespace, self.env, self.address = kubelets.namespace, dict(os.environ), "10.200.0.1"
            kubelets.apply(*Shared(self.namespace, self.folder))
            self.inside = [*kubelets.prefix, "exec", "--", "env", "-C", self.folder, f"HOME={kubelets.home}"]
            self.options = ["--image", "busybox:test", "--volume", f"{self.namespace}:{self.folder}", "--grace", "2s"]

    def command(self, *words):
        words = [words[0], *self.options, *words[1:]] if words[0] == "run" else words
        scoped = [] if words[0] in ("cordon", "drain", "uncordon", "dashboard") else ["-n", self.namespace]
        return [*self.inside, self.program, *scoped, *map(str, words)]

    def __call__(self, *words, status=0, **settings):
        settings = self.settings(**settings | ({} if "input" in settings else {"stdin": subprocess.DEVNULL}))
        done = subprocess.run(self.command(*words), capture_output=True, timeout=3 * PATIENCE, **settings)
        assert status in (None, done.returncode), f"{words} exited {done.returncode}: {done.stdout}{done.stderr}"
        return done

    def popen(self, *words, **settings):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(self.command(*words), **self.settings(**streams | settings))

    def apply(self, *objects, status=0):
        return self("apply", "-f", "-", input=as_text(objects), status=status)

    def run(self, name, script, *options, status=0):
        return self("run", "--name", name, *options, "--", "sh", "-c", script, status=status)

    def until(self, file):
        """A script that ends once the file exists."""
        return f"trap 'exit 143' TERM; until [ -e {self.folder}/{file} ]; do sleep 0.1; done"

    def reaches(self, **states):
        eventually(lambda: {name: self.state_of(name) for name in states} == states)

    def rows(self, *words):
        """The rows of a table by their first cell, as maps by heading."""
        header, *lines = self(*words).stdout.splitlines() or [""]
        starts = [at for at, letter in enumerate(header) if letter != " " and header[max(at - 2, 0) : at].strip() == ""]

        def cells(line):
            return [line[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=True)]

        return {cells(line)[0]: dict(zip(cells(header), cells(line), strict=True)) for line in lines}


class Terminal:
    """A command on a real terminal, of which it is the foreground process."""

    def __init__(self, site, *words):
        self.near, far = pty.openpty()
        self.screen = ""
        self.resize(30, 100)
        streams = {"stdin": far, "stdout": far, "stderr": far, "start_new_session": True}
        self.process = site.popen(*words, **streams, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        self.far = far

    def resize(self, rows, columns):
        fcntl.ioctl(self.near, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.near, text.encode())

    def has(self, text):
        while select.select([self.near], [], [], 0.05)[0]:
            self.screen += os.read(self.near, 4096).decode()
        return text in self.screen

    def shows(self, text):
        eventually(lambda: self.has(text) or self.process.poll() is not None)
        assert self.has(text), self.screen

    def is_raw(self):
        return not termios.tcgetattr(self.far)[3] & termios.ICANON

    def hang_up(self):
        os.close(self.near)
        os.close(self.far)
