"""The manual's examples do what it says, and its links lead somewhere."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import transcripts
from harness.log import live_files

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(path):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_tutorial_shows_what_its_commands_print():
    """The harness's transcripts.py says how to bring the page up to date."""
    shown = page("tutorial")
    assert len(transcripts.commands(shown)) > 10
    assert transcripts.masked(transcripts.with_todays_output(shown)) == transcripts.masked(shown)


@pytest.mark.parametrize(
    "name",
    [
        "health",
        "advice",
        "maintain",
        "workload-cuts",
        "text-files",
        "copy-into",
        "coming-from",
        "command-line",
        "job-log",
        "query-logs",
        "safety",
    ],
)
def test_the_manuals_examples_run(tmp_path, name):
    """Each page's, after the tutorial's first, which makes the table."""
    examples = re.findall(r"```sh\n(.*?)```", page(name), re.DOTALL)
    assert examples
    transcripts.run_in_shell("\n".join([transcripts.commands(page("tutorial"))[0], *examples]), tmp_path)


def test_the_readmes_sample_output_is_the_tutorials():
    (sample,) = re.findall(r"```console\n.*?```", PAGES[0].read_text("utf-8"), re.DOTALL)
    assert transcripts.masked(sample) in transcripts.masked(page("tutorial"))


def test_the_example_of_levels_is_what_optimize_does(shoal):
    example = page("clustering").partition("### An example of levels")[2].partition("\n## ")[0]
    create, append = re.findall(r"```sql\n(.*?)```", example, re.DOTALL)
    runs = [line.split("|")[2:8] for line in example.splitlines() if re.match(r"\| \d+ \|", line)]
    assert len(runs) > 5
    row_count, clock = 0, 0
    for run in runs:
        new_rows, written_rows, *levels, shown_clock = (1000 * int(cell.strip() or 0) for cell in run)
        next_append = re.sub(r"range\(.*?\)", f"range({row_count}, {row_count + new_rows})", append)
        shoal.sql(next_append if row_count else create)
        row_count += new_rows
        clock += written_rows

        files = live_files(shoal.path("t"))
        newest = max(int(file["tags"]["SHOAL_CLOCK"]) for file in files)
        on_level, written = Counter(), 0
        for file in files:
            rows = json.loads(file["stats"])["numRecords"]
            on_level[int(file["tags"]["SHOAL_LEVEL"])] += rows
            written += rows * (int(file["tags"]["SHOAL_CLOCK"]) == newest)
        assert on_level == Counter(dict(enumerate(levels)))
        assert (written, clock) == (written_rows, shown_clock)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_within_the_repository_resolves(path):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(path)):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", prose(PAGES[0]))) == {path.name for path in PAGES[1:]}
