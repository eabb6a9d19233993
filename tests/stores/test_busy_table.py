"""Several processes change one table while others optimize it."""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import delta

STEPS = int(os.environ.get("SHOAL_BUSY_STEPS", "6"))
WRITERS, ROWS, SHARED = 3, 3000, -1
UPKEEP = ["OPTIMIZE {} ZORDER BY (v, id)", "REORG TABLE {} APPLY (PURGE)", "OPTIMIZE {} VORDER"]


def script(table, writer, model):
    """Each writer has ids of its own, and all of them count in one row. `model` follows the statements."""
    rng, statements = random.Random(writer), []
    for _ in range(STEPS):
        ids = rng.sample(range(writer, ROWS + ROWS // 2, WRITERS), 4)
        listed, kind = ", ".join(map(str, ids)), rng.choice(["delete", "update", "merge", "count"])
        if kind == "delete":
            statements.append(f"DELETE FROM {table} WHERE id IN ({listed})")
            for id in ids:
                model.pop(id, None)
        elif kind == "merge":
            statements.append(f"""MERGE INTO {table} t USING (VALUES {listed}) s(id) ON t.id = s.id
                WHEN MATCHED THEN UPDATE SET v = v + 1 WHEN NOT MATCHED
                THEN INSERT (id, v, p) VALUES (s.id, 1, s.id % 2)""")
            model.update({id: model.get(id, 0) + 1 for id in ids})
        else:
            ids = ids if kind == "update" else [SHARED]
            statements.append(f"UPDATE {table} SET v = v + 1 WHERE id IN ({', '.join(map(str, ids))})")
            model.update({id: model[id] + 1 for id in ids if id in model})
    return ";".join(statements)


def test_no_change_is_lost_or_made_twice_beside_optimize(shoal, place):
    table, model = delta(f"{place.url}/t"), dict.fromkeys(range(SHARED, ROWS), 0)
    shoal.sql(f"""CREATE TABLE {table} PARTITIONED BY (p) TBLPROPERTIES (delta.enableDeletionVectors = true,
        delta.enableChangeDataFeed = true, delta.enableRowTracking = true)
        AS SELECT id, 0 AS v, abs(id % 2) AS p FROM range({SHARED}, {ROWS})""")
    scripts = [script(table, writer, model) for writer in range(WRITERS)]
    scripts.append(";".join(UPKEEP[step % len(UPKEEP)].format(table) for step in range(STEPS // 2)))
    with ThreadPoolExecutor(len(scripts)) as pool:
        list(pool.map(shoal.sql, scripts))

    assert sorted((row["id"], row["v"]) for row in place.rows("t").to_pylist()) == sorted(model.items())
    replayed = Counter()
    for row in shoal.rows(f"SELECT * FROM table_changes('{table}', 0)"):
        replayed[row["id"], row["v"]] += 1 if row["_change_type"] in ("insert", "update_postimage") else -1
    assert replayed == Counter(model.items())
