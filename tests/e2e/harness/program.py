"""Runs the program as a user would."""

import json
import os
import resource
import subprocess
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq

PROGRAM = Path(os.environ.get("SHOAL_BIN", Path(__file__).parents[3] / "build" / "shoal")).resolve()
PYTHON_PATH = PROGRAM.parent / "python"  # has the package that was built with it
HANG_SECONDS = 300
SANITIZER_EXIT_CODE = 99  # their default, 1, would pass for a failed statement


def delta(path):
    """A table's path, as SQL names it."""
    return "delta.`{}`".format(str(path).replace("`", "``"))


def parquet(path):
    """A Parquet file, folder or glob, as SQL names it."""
    return "parquet.`{}`".format(str(path).replace("`", "``"))


def _refuse_constant(word):
    raise AssertionError(f"{word} is not JSON")


def parse_json_lines(text):
    """Numbers with a fraction or an exponent become Decimal, so that nothing is rounded."""
    return [json.loads(line, parse_float=Decimal, parse_constant=_refuse_constant) for line in text.split("\n") if line]


@dataclass
class Run:
    code: int
    stdout: str
    stderr: str

    @property
    def rows(self):
        """Every statement's rows, when the format was JSON."""
        return parse_json_lines(self.stdout)

    @property
    def notices(self):
        return [line.removeprefix("notice: ") for line in self.stderr.splitlines() if line.startswith("notice: ")]


class Shoal:
    """The program, with a working directory and a warehouse of its own.

    Every method takes `start`'s options. `conf` holds the settings for all later calls.
    """

    def __init__(self, folder, program=PROGRAM):
        self.folder, self.program = folder, program
        self.warehouse = folder / "warehouse"
        self.conf = {"shoal.optimize.verify": "true"}

    def path(self, name):
        """The folder of the table `name` or `schema.name`."""
        schema, _, table = name.rpartition(".")
        return self.warehouse / (schema or "dbo") / table

    def start(self, *arguments, conf=None, env=None, limits=None, **popen):
        """Starts `shoal ARGUMENTS`. `conf` adds settings; `limits` is like {resource.RLIMIT_NOFILE: 256}."""
        command = [str(self.program), *map(str, arguments[:1])]
        for key, value in {**self.conf, **(conf or {})}.items():
            command += ["--conf", f"{key}={str(value).lower() if isinstance(value, bool) else value}"]
        command += map(str, arguments[1:])

        environment = {key: value for key, value in os.environ.items() if key != "SHOAL_WAREHOUSE"}
        for key in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
            environment[key] = f"{environment.get(key, '')}:exitcode={SANITIZER_EXIT_CODE}"

        def set_limits():
            for kind, limit in limits.items():
                resource.setrlimit(kind, (limit, limit))

        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment | (env or {}),
            preexec_fn=set_limits if limits else None,
            **pipes | popen,
        )

    @staticmethod
    def finish(process, code=0, input=None):
        """Waits for a started program, and checks its exit code unless `code` is None."""
        try:
            stdout, stderr = process.communicate(input, timeout=HANG_SECONDS)
        finally:
            process.kill()
        run = Run(process.returncode, (stdout or b"").decode(), (stderr or b"").decode(errors="replace"))
        assert code in (None, run.code), f"{process.args} exited with {run.code}, not {code}:\n{run.stderr}"
        return run

    def run(self, *arguments, code=0, input=None, **options):
        """Runs `shoal ARGUMENTS` to its end, with the text `input` as its standard input."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
            input = input.encode()
        return self.finish(self.start(*arguments, **options), code, input)

    def sql(self, statements, *arguments, **options):
        """Runs statements of any length. The result has their `rows` and `notices`."""
        return self.run("sql", "--format", "json", *arguments, input=statements, **options)

    def _last_result(self, statements, extension, read, options):
        path = self.folder / f".result.{extension}"
        self.sql(statements, "-o", path, **options)
        try:
            return read(path)
        finally:
            path.unlink()

    def rows(self, statements, **options):
        """The last statement's rows, as dictionaries."""
        return self._last_result(statements, "json", lambda path: parse_json_lines(path.read_text("utf-8")), options)

    def row(self, statements, **options):
        """The last statement's only row."""
        (row,) = self.rows(statements, **options)
        return row

    def value(self, statements, **options):
        """The last statement's only value."""
        (value,) = self.row(statements, **options).values()
        return value

    def arrow(self, statements, **options):
        """The last statement's result as a pyarrow table, by way of a Parquet file."""
        return self._last_result(statements, "parquet", lambda path: pq.ParquetFile(path).read(), options)

    def optimize(self, table, *flags, **options):
        """Runs `shoal optimize TABLE FLAGS`, and gives its metrics."""
        return self.run("optimize", table, *flags, "--format", "json", **options).rows[-1]["metrics"]

    def fails(self, statements, *words, code=1, **options):
        """Checks that the statements fail with all these words in the error, and gives its text."""
        message = self.sql(statements, code=code, **options).stderr
        for word in words:
            assert word in message
        return message
