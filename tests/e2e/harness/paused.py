"""Statements that stop just before each attempt to commit. tests/faults/pause.c does the running."""

import json
import subprocess
import time

from .program import HANG_SECONDS, PROGRAM

NO_RERUNS = "SET shoal.commit.maxReruns = 0; "


class Paused:
    """A script, run on the warehouse in `folder` up to its first attempt, or to its end if it makes none."""

    def __init__(self, folder, script):
        command = [PROGRAM.parent / "tests/faults/pause", script]
        self.process = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.lines, self.has_ended = [], False
        self._read_to_pause()

    def _read_to_pause(self):
        while (line := self.process.stdout.readline()) not in ("", "paused\n"):
            self.lines.append(line)
        if not line:
            self.process.communicate(timeout=HANG_SECONDS)
            assert self.process.returncode == bool(self.error), self.lines
            self.has_ended = True

    def step(self):
        """Lets it make one attempt, and waits until it is about to make the next, or has ended."""
        print(file=self.process.stdin, flush=True)
        self._read_to_pause()

    def finish(self):
        while not self.has_ended:
            self.step()
        return self

    def kill_after(self, seconds):
        """Lets it run freely for that long, and gives its exit code."""
        with self.process:
            self.process.stdin.close()
            time.sleep(seconds)
            self.process.kill()
        return self.process.returncode

    @property
    def error(self):
        return "".join(line for line in self.lines if line.startswith("error: "))

    @property
    def was_rerun(self):
        return any("running it again" in line for line in self.lines)

    @property
    def rows(self):
        return [json.loads(line) for line in self.lines if line.startswith("{")]
