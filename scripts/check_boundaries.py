"""Checks the shape of the C code: which folders include which, the names of types, and what the libraries export.

Usage: check_boundaries.py BUILD_FOLDER
"""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PUBLIC_HEADER = "shoal.h"
# From the bottom up. The public header is a room of its own, which the session implements.
ROOMS = [
    *["base", "column", "store", "parquet", "expr", "exec", "delta", "layout", "table", "scan", "writer", "optimize"],
    *["dml", "ddl", "maintenance", "sql", "querylog", "planner", PUBLIC_HEADER, "session"],
]
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
TYPE_NAME = re.compile(r"^(?:} (\w+);|typedef .*\(\*(\w+)\)\(|typedef [^;\n]* \**(\w+)(?:\[\w+\])?;)", re.MULTILINE)


def may_include(source: Path, header: str) -> bool:
    room, target = source.relative_to(ROOT / "src").parts[0], header.partition("/")[0]
    if ".." in header:
        return False
    if room == "cli":
        return header == PUBLIC_HEADER or (source.parent / header).exists()
    return room in ROOMS and target in ROOMS[: ROOMS.index(room) + 1]


def bad_includes() -> Iterator[str]:
    for source in sorted((ROOT / "src").rglob("*.[ch]")):
        for header in INCLUDE.findall(source.read_text("utf-8")):
            if not may_include(source, header):
                yield f'{source.relative_to(ROOT)}: may not include "{header}"'


def circles() -> Iterator[str]:
    """A subfolder counts apart from the folder that holds it."""
    needs: dict[str, set[str]] = defaultdict(set)
    for source in sorted((ROOT / "src").rglob("*.[ch]")):
        folder = source.parent.relative_to(ROOT / "src").as_posix()
        headers = INCLUDE.findall(source.read_text("utf-8"))
        needs[folder] |= {header.rpartition("/")[0] for header in headers} - {folder, ""}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        yield f"these folders include each other in a circle: {' <- '.join(error.args[1])}"


def shared_type_names() -> Iterator[str]:
    """A search for a type's name should find one definition."""
    places: dict[str, list[str]] = defaultdict(list)
    for source in sorted([*(ROOT / "src").rglob("*.[ch]"), *(ROOT / "python").rglob("*.[ch]")]):
        for match in TYPE_NAME.finditer(source.read_text("utf-8")):
            places[match[match.lastindex or 0]].append(str(source.relative_to(ROOT)))
    yield from (f"the type {name} is defined in {' and '.join(found)}" for name, found in places.items() if found[1:])


def bad_exports(library: Path, *options: str) -> Iterator[str]:
    declared = set(re.findall(r"SHOAL_API[^(;]*\b(shoal_\w+)\(", (ROOT / "include" / PUBLIC_HEADER).read_text("utf-8")))
    command = ["nm", "--extern-only", "--defined-only", *options, str(library)]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    exported = {words[2] for words in map(str.split, lines) if len(words) == 3}
    yield from (f"{library}: exports {name}, which {PUBLIC_HEADER} lacks" for name in sorted(exported - declared))
    yield from (f"{library}: lacks {name}, which {PUBLIC_HEADER} declares" for name in sorted(declared - exported))


def main(build: Path) -> int:
    problems = [
        *bad_includes(),
        *circles(),
        *shared_type_names(),
        *bad_exports(build / "libshoal.so", "--dynamic"),
        *bad_exports(build / "libshoal.a"),
    ]
    print("\n".join(problems) or "Includes point down, and only the public API is exported.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
