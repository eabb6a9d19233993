"""The health page, in headless Chromium."""

import html
import json
import os
import re
import shutil


def load(run, path):
    """The page once its scripts have run."""
    browser = shutil.which("chromium") or "chromium-browser"
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--disable-background-networking"]
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-component-update",
        *offline,
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    return run(browser, *flags, "--virtual-time-budget=60000", "--dump-dom", path.as_uri(), HOME=path.parent)


def draw(run, program, tmp_path):
    """The page of the table t."""
    run(program, "health", "t", "--html", "page.html")
    return load(run, tmp_path / "page.html")


def use(run, path, widths, script):
    """What `script` returns, for each width. It is an async function's body, and runs in a frame of that width."""
    helpers = """const all = (selector, within = document) => [...within.querySelectorAll(selector)];
        const names = () => all("summary b").map(each => each.textContent);
        const search = text => Object.assign(all("input")[0], {value: text}).dispatchEvent(new Event("input"));
        const open = row => new Promise(done => { row.addEventListener("toggle", done); row.firstChild.click(); });
        const overflow = () => document.documentElement.scrollWidth - document.documentElement.clientWidth;"""
    reply = f"(async () => {{ {script} }})().catch(String).then(seen => parent.postMessage([innerWidth, seen], '*'))"
    path.with_name("used.html").write_text(
        f"{path.read_text('utf-8')}<script>{{ {helpers} {reply} }}</script>", "utf-8"
    )
    frames = "".join(f'<iframe src="used.html" width="{width}" height="800"></iframe>' for width in widths)
    listener = "onmessage = event => document.querySelector('pre').append(JSON.stringify(event.data) + '\\n')"
    path.with_name("frames.html").write_text(f"<pre></pre><script>{listener}</script>{frames}")
    lines = html.unescape(re.search("<pre>(.*?)</pre>", load(run, path.with_name("frames.html")), re.DOTALL)[1])
    seen = dict(map(json.loads, lines.splitlines()))
    return [seen[width] for width in widths]


def test_the_page_draws_both_versions_and_names_stay_text(run, root, tmp_path):
    program, name = root / "build" / "shoal", "</script><script>document.title='run'</script>"
    create = f"""CREATE TABLE delta.`t` TBLPROPERTIES (delta.columnMapping.mode = 'name', delta.targetFileSize = '20k')
        AS SELECT pmod(hash(id), 1000) AS `{name}`, concat('<b>é', pmod(hash(id, 1), 1000)) AS s FROM range(50000)"""
    run(program, "sql", create)
    run(program, "optimize", "t", "--cluster-by", f"`{name}`,s")
    page = draw(run, program, tmp_path)
    drawn = re.search("<main>(.*)</main>", page)[1]
    counts = re.findall(r"<h3>Version (\d): (\d+) files", drawn)
    assert [version for version, _ in counts] == ["0", "1"]
    assert drawn.count('class="box"') == sum(int(count) for _, count in counts)
    assert "&lt;/script&gt;&lt;script&gt;" in drawn
    assert "<title>Table health</title>" in page
    assert f"From the footers of {counts[1][1]} of {counts[1][1]} files" in drawn
    assert re.search(r"<dt>No page index</dt><dd>0 of \d+ row groups", drawn)
    assert "<dt>Polars</dt><dd>Can't read: columnMapping</dd>" in drawn
    assert not re.search("NaN|undefined|<b>é|<script", drawn)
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


def test_a_lakehouse_of_a_thousand_tables_can_be_searched_and_opened_on_a_phone_too(run, root, tmp_path):
    program, lake = root / "build" / "shoal", tmp_path / "lake"
    odd = "<img src=x onerror=alert(1)><!--&amp;" + "long" * 30
    rows = "SELECT id, concat('<i>', repeat('w', 40), id) AS `a_column_with_a_very_long_name_that_never_ends_at_all`"
    statements = f"""CREATE TABLE delta.`lake/fine_000` AS SELECT 1 AS id; CREATE TABLE delta.`lake/empty` (id INT);
        CREATE TABLE delta.`lake/{odd}` AS {rows} FROM range(9);
        INSERT INTO delta.`lake/{odd}` {rows} FROM range(9, 20);
        OPTIMIZE delta.`lake/{odd}`; INSERT INTO delta.`lake/{odd}` {rows} FROM range(20, 30);
        CREATE TABLE delta.`lake/extremes` AS SELECT -1e308 AS d, CAST(NULL AS INT) AS n;
        INSERT INTO delta.`lake/extremes` VALUES (CAST('inf' AS DOUBLE), NULL); VACUUM delta.`lake/extremes`"""
    run(program, "sql", statements)
    for number in range(1, 996):
        shutil.copytree(lake / "fine_000", lake / f"fine_{number:03}")
    next(shutil.copytree(lake / "fine_000", lake / "torn<b>").glob("_delta_log/*.json")).write_text("{torn")
    run(program, "health", "lake", "--html", "page.html", fails=True)
    assert (tmp_path / "page.html").stat().st_size < 2 << 20
    script = """const seen = {first: names().slice(0, 5), shown: [names().length], drawnAtFirst: all("svg").length};
        const rows = all("details").slice(0, 5);
        for (const row of rows) await open(row);
        const count = selector => rows.map(row => all(selector, row).length);
        Object.assign(seen, {boxes: count(".box"), commits: count(".commit"), dots: count(".optimized"),
            texts: rows.map(row => row.innerText), overflow: overflow(), markup: all("main img, main i").length,
            undefined: /NaN|undefined|Infinity"/.test(all("main")[0].innerHTML)});
        while (!all("button")[0].hidden) all("button")[0].click();
        seen.shown.push(names().length);
        seen.found = ["FINE_99", "smallfiles", "broken", "absent"].map(text => (search(text), names().length));
        return seen;"""
    for seen in use(run, tmp_path / "page.html", [320, 1200], script):
        assert seen["first"] == ["torn<b>", odd, "extremes", "empty", "fine_000"]
        assert (seen["shown"], seen["drawnAtFirst"], seen["found"]) == ([100, 1000], 0, [6, 2, 1, 0])
        assert (seen["boxes"], seen["commits"], seen["dots"]) == ([0, 2, 2, 0, 1], [0, 8, 8, 2, 2], [0, 2, 0, 0, 0])
        assert (seen["overflow"], seen["markup"], seen["undefined"]) == (0, 0, False)
        assert "torn<b>" in seen["texts"][0].split("can't be read")[1]
        for text in (f"OPTIMIZE delta.`{lake / odd}`", "10 to 20", "After each of the last 4 commits"):
            assert text in seen["texts"][1]
