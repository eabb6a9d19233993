"""Runs the `console` blocks of a page of the manual, which show commands and what they print.

A command starts with `$ `, and goes on while a double quote is open. The lines after it are its output.
To bring a page up to date, run this in tests/e2e: python -m harness.transcripts ../../docs/tutorial.md
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.program import HANG_SECONDS, PROGRAM

SHOWN_FOLDER = "/home/you/tutorial"
_BLOCK = re.compile(r"(?<=```console\n).*?(?=```)", re.DOTALL)
_COMMAND = re.compile(r'^\$ ((?:[^"\n]|"[^"]*")*)\n', re.MULTILINE)
_TIME = re.compile(r"\b\d+ ms\b|\b\d+\.\d s\b|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d")


def commands(page):
    return [command for block in _BLOCK.findall(page) for command in _COMMAND.findall(block)]


def run_in_shell(script, folder):
    """Gives what the script prints, notices included. It finds `shoal` on the PATH."""
    env = {key: value for key, value in os.environ.items() if key != "SHOAL_WAREHOUSE"}
    run = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=folder,
        env=env | {"PATH": f"{PROGRAM.parent}:{env['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=HANG_SECONDS,
        check=False,
    )
    assert run.returncode == 0, f"{script} exited with {run.returncode}:\n{run.stdout}"
    return run.stdout


def with_todays_output(page):
    """The page, with each command followed by what it prints when they are all run in order in an empty folder.

    The length of a path decides how a result is laid out, so that folder's path is as long as the one shown.
    """
    padding = "x" * (len(SHOWN_FOLDER) - len("/tmp/12345678"))
    with tempfile.TemporaryDirectory(prefix=padding, dir="/tmp") as folder:

        def run_block(block):
            return "".join(f"$ {command}\n{run_in_shell(command, folder)}" for command in _COMMAND.findall(block[0]))

        return _BLOCK.sub(run_block, page).replace(folder, SHOWN_FOLDER)


def masked(page):
    """Hides times and durations."""
    return _TIME.sub("TIME", page)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_todays_output(path.read_text("utf-8")), "utf-8")
