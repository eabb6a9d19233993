"""Gathers the fuzzers' seeds from the files that a run of the tests left: seeds.py TESTS_FOLDER SEEDS_FOLDER"""

import ast
import contextlib
import hashlib
import io
import json
import re
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

MOST_BYTES = 16 << 10
TESTS = Path(__file__).parents[1]


def small_files(folder, pattern):
    return (path for path in folder.rglob(pattern) if path.is_file() and path.stat().st_size <= MOST_BYTES)


def parquet(folder):
    """One file of each schema and writer, and copies that no checksum or codec shields, one with indexes."""
    seen = set()
    for path in small_files(folder, "*.parquet"):
        with contextlib.suppress(pa.ArrowException, OSError):
            file = pq.ParquetFile(path)
            encodings = file.metadata.row_group(0).column(0).encodings if file.num_row_groups else ()
            if (kind := (str(file.schema_arrow), file.metadata.created_by, encodings)) not in seen:
                seen.add(kind)
                yield path.read_bytes()
                version, bare = f"{len(seen) % 2 + 1}.0", io.BytesIO()
                pq.write_table(file.read(), bare, compression="none", data_page_version=version, store_schema=False)
                yield bare.getvalue()
                rows, indexed = file.read().slice(0, 40), io.BytesIO()
                filters = {f.name: {"ndv": 8} for f in rows.schema if f.type in (pa.int64(), pa.string())}
                pages = {"write_page_index": True, "max_rows_per_page": 8, "bloom_filter_options": filters}
                pq.write_table(rows, indexed, compression="none", store_schema=False, **pages)
                yield indexed.getvalue()


def logs(folder):
    """Each table's first commit, followed by its last."""
    for log in folder.rglob("_delta_log"):
        if commits := sorted(small_files(log, "0*.json")):
            yield b"\n".join(path.read_bytes() for path in dict.fromkeys([commits[0], commits[-1]]))


def statistics(folder):
    for log in logs(folder):
        found = [re.search(rb'"%s": ?("(?:[^"\\]|\\.)*")' % key, log) for key in (b"schemaString", b"stats")]
        if all(found):
            yield "\n".join(json.loads(match[1]) for match in found).encode()


def deletion_vectors(folder):
    """Each is followed by its count of rows, which is right for those of one container."""
    for path in small_files(folder, "deletion_vector_*.bin"):
        content = path.read_bytes()
        content = content[: 9 + int.from_bytes(content[1:5], "big")]
        at = 28 if content[21:23] == b";0" else 31  # the header is shorter where there are runs
        yield content + ((int.from_bytes(content[at : at + 2], "little") + 1) % 65536).to_bytes(2, "little")


def text(folder):
    """The tests name the CSV or JSON that they read `in`."""
    return (path.read_bytes() for pattern in ("in", "*.csv") for path in small_files(folder, pattern))


def sql(_):
    yield from (TESTS / "spark" / "expressions.txt").read_bytes().replace(b"  ;  ", b"\n").splitlines()
    for source in TESTS.rglob("test_*.py"):
        for node in ast.walk(ast.parse(source.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and re.match("[A-Z]{3,} ", node.value):
                yield node.value.encode(errors="replace")


if __name__ == "__main__":
    targets = {"parquet": parquet, "actions": logs, "statistics": statistics, "deletion_vector": deletion_vectors}
    for target, gather in (targets | {"sql": sql, "text": text}).items():
        (to := Path(sys.argv[2], target)).mkdir(parents=True, exist_ok=True)
        for seed in gather(Path(sys.argv[1])):
            (to / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
        if not any(to.iterdir()):
            sys.exit(f"the tests left no seed for {target}")
