"""The program on a terminal."""

import contextlib
import os
import pty


def on_terminal(shoal, *arguments, streams=("stderr",), term="xterm", code=0):
    """What the program shows when those streams are a terminal."""
    screen, terminal = pty.openpty()
    process = shoal.start(*arguments, env={"TERM": term}, **dict.fromkeys(streams, terminal))
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # how Linux ends a terminal that nobody holds open
        while text := os.read(screen, 4096):
            shown += text
    os.close(screen)
    shoal.finish(process, code)
    return shown.decode()
