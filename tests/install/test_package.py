"""The Python package, installed into a clean virtual environment."""

import re
import sys

import pytest
from deltalake import DeltaTable


@pytest.fixture
def programs(run, tmp_path):
    run(sys.executable, "-m", "venv", "environment")
    return tmp_path / "environment" / "bin"


def assert_the_readme_runs(run, programs, root):
    (example,) = re.findall(r"```python\n(.*?)```", (root / "README.md").read_text(), re.DOTALL)
    assert "1042" in run(programs / "python", "-c", example)
    table = DeltaTable(programs.parents[1] / "data" / "events")
    assert (next(iter(table.history(1)))["operation"], table.to_pyarrow_dataset().count_rows()) == (
        "OPTIMIZE",
        1_000_000,
    )
    assert "device" in run(programs / "shoal", "describe", "data/events")


def test_the_wheel_needs_no_compiler(run, programs, root):
    (wheel,) = (root / "dist").glob("shoal-*-abi3-manylinux*.whl")
    run(programs / "pip", "install", "--no-index", wheel, PATH=programs)
    assert_the_readme_runs(run, programs, root)
    package = next(programs.parent.glob("lib/*/site-packages/shoal"))
    assert (package / "py.typed").exists()


def test_a_git_url_installs(run, programs, root, source):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        run(*git, *arguments)
    run(programs / "pip", "install", f"git+{source.as_uri()}", CMAKE_ARGS="-DCMAKE_C_FLAGS_RELEASE=-O0")
    assert_the_readme_runs(run, programs, root)


def test_a_missing_library_is_named(run, programs, source, tmp_path):
    said = run(programs / "pip", "install", source, fails=True, PKG_CONFIG_LIBDIR=tmp_path, PKG_CONFIG_PATH="")
    assert "sudo apt-get install libsnappy-dev libzstd-dev" in said
