"""The script behind `make demo`."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.program import PROGRAM

DEMO = Path(__file__).parents[2] / "scripts" / "demo.sh"


@pytest.mark.slow
def test_the_demo_shows_the_same_totals_and_far_fewer_files_scanned(tmp_path):
    shown = subprocess.run([DEMO, PROGRAM, tmp_path / "demo folder"], capture_output=True, text=True, check=True).stdout
    scans = [(int(total), int(scanned)) for total, scanned in re.findall(r"orders +\| +(\d+) \| +(\d+) \|", shown)]
    assert len(scans) == 6
    assert all(scanned == total for total, scanned in scans[:3])
    assert all(0 < scanned <= total / 5 for total, scanned in scans[3:])
    before, after = re.findall(r"^ *\d+ \| +\d+\.\d\d$", shown, re.MULTILINE)
    assert before == after
    assert f"Rewrote {scans[0][0]} files" in shown
    assert re.search(r"^ +100 .* OPTIMIZE ", shown, re.MULTILINE)
