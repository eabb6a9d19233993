"""The shell, the completions and the man page."""

import os
import pty
import re
import select
import signal
import subprocess
import termios
import time

import pytest

from harness.program import HANG_SECONDS


def test_the_shell_completes_remembers_and_goes_on(shoal, tmp_path):
    keyboard, terminal = pty.openpty()
    env = {"HOME": str(tmp_path), "TERM": "xterm", "NO_COLOR": "1"}
    process = shoal.start("sql", stdin=terminal, stdout=terminal, stderr=terminal, env=env, start_new_session=True)

    def wait_for_editor():
        """The prompt comes a moment before the terminal passes on control keys."""
        while termios.tcgetattr(terminal)[3] & termios.ICANON and process.poll() is None:
            time.sleep(0.01)

    def type_keys(keys, until):
        if keys:
            wait_for_editor()
        os.write(keyboard, keys.encode())
        shown = ""
        while not re.search(until, shown, re.DOTALL):
            assert select.select([keyboard], [], [], HANG_SECONDS / 10)[0], shown
            shown += os.read(keyboard, 4096).decode()
        assert not re.search(r"\x1b\[[0-9;]*m", shown)

    type_keys("", "shoal> ")
    type_keys("CREATE TABLE penguins AS\n", r"\.\.\.> ")
    type_keys("SELECT 6 * 7 AS n;\n", "shoal> ")
    type_keys("SELECT absent;\n", "error.*shoal> ")
    type_keys("SELECT * FROM peng\t;\n", "42.*shoal> ")
    type_keys("\x10\n", "42.*shoal> ")
    type_keys("OPTIMIZE penguins;\n", r"No file to rewrite in \S+penguins.*  files +1.*shoal> ")
    type_keys("SET shoal.storage.account_key = secret;\n", "shoal> ")
    type_keys("SELECT 'begun' || '!'; SELECT max(id) FROM range(9000000000000000);\n", "begun!")
    process.send_signal(signal.SIGINT)
    type_keys("", "cancelled.*shoal> ")
    type_keys("SELECT 11 * 11;\n", "121.*shoal> ")
    wait_for_editor()
    os.write(keyboard, b"\x04")
    shoal.finish(process)
    history = (tmp_path / ".shoal_history").read_text()
    assert ("penguins" in history, "secret" in history) == (True, False)


@pytest.mark.parametrize(
    ("typed", "offered"), [("mai", "maintain"), ("maintain --bu", "--budget"), ("vacuum --bu", "")]
)
def test_bash_completes(shoal, typed, offered):
    script = f"COMP_WORDS=(shoal {typed}); COMP_CWORD={len(typed.split())}; _shoal; echo $COMPREPLY"
    assert (
        subprocess.check_output(["bash", "-c", shoal.run("generate", "bash").stdout + script], text=True).strip()
        == offered
    )


def test_the_man_page_has_all_that_the_help_has(shoal):
    page = shoal.run("generate", "man").stdout.replace("\\-", "-")
    for command in re.findall(r"^  ([a-z]+)  ", shoal.run("--help").stdout, re.MULTILINE):
        text = shoal.run(command, "--help").stdout
        assert f"shoal {command} " in text.partition("Examples:")[2]
        assert all(option in page for option in [f"shoal {command}", *re.findall(r"--[a-z-]+", text)])
    shoal.run("generate", "tcsh", code=2)
