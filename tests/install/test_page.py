"""The health page, in headless Chromium."""

import os
import re
import shutil


def draw(run, program, tmp_path):
    """The page of the table t, once its script has run."""
    run(program, "health", "t", "--html", "page.html")
    browser = shutil.which("chromium") or "chromium-browser"
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--disable-background-networking"]
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-component-update",
        *offline,
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    return run(browser, *flags, "--dump-dom", (tmp_path / "page.html").as_uri(), HOME=tmp_path)


def test_the_page_draws_both_versions_and_names_stay_text(run, root, tmp_path):
    program, name = root / "build" / "shoal", "</script><script>document.title='run'</script>"
    create = f"""CREATE TABLE delta.`t` TBLPROPERTIES (delta.columnMapping.mode = 'name', delta.targetFileSize = '20k')
        AS SELECT pmod(hash(id), 1000) AS `{name}`, concat('<b>é', pmod(hash(id, 1), 1000)) AS s FROM range(50000)"""
    run(program, "sql", create)
    run(program, "optimize", "t", "--cluster-by", f"`{name}`,s")
    page = draw(run, program, tmp_path)
    drawn = re.search("<main>(.*)</main>", page)[1]
    counts = re.findall(r"<h2>Version (\d): (\d+) files", drawn)
    assert [version for version, _ in counts] == ["0", "1"]
    assert drawn.count('class="box"') == sum(int(count) for _, count in counts)
    assert "&lt;/script&gt;&lt;script&gt;" in drawn
    assert "<title>Table health</title>" in page
    facts = re.search("<aside>(.*)</aside>", page)[1]
    assert f"From the footers of {counts[1][1]} of {counts[1][1]} files" in facts
    assert re.search(r"<dt>No page index</dt><dd>0 of \d+ row groups", facts)
    assert "<dt>Polars</dt><dd>Can't read: columnMapping</dd>" in facts
    assert not re.search("NaN|undefined|<b>|<script", drawn + facts)
    assert "<label hidden" in page


def test_keys_within_partitions_are_drawn_for_one_partition(run, root, tmp_path):
    program = root / "build" / "shoal"
    create = """CREATE TABLE delta.`t` PARTITIONED BY (p) TBLPROPERTIES (delta.targetFileSize = '20k')
        AS SELECT if(id % 3 = 0, 'small', '<b>') AS p, hash(id) AS a, hash(id, 1) AS b FROM range(30000)"""
    run(program, "sql", create)
    run(program, "optimize", "t", "--cluster-by", "a,b")
    page = draw(run, program, tmp_path)
    drawn = re.search("<main>(.*)</main>", page)[1]
    counts = re.findall(r"The map shows (\d+) of the \1 files where p = &lt;b&gt;", drawn)
    assert len(counts) == 2
    assert drawn.count('class="box"') == sum(map(int, counts))
    assert "% of its partition" in drawn
    assert "<label>Partition <select><option>p = &lt;b&gt;</option><option>p = small</option>" in page
