"""With CI set, no check is skipped for want of something that CI should have."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

NEEDY = """
import pytest

def test_file(data):
    data / "set/absent.csv"

def test_pattern(data):
    data.glob("set/*.png")

def test_library():
    pytest.importorskip("absent_library", reason="needs the extra absent")

def test_platform():
    pytest.skip("needs another system")
"""


@pytest.mark.parametrize(
    ("ci", "has_shared", "outcome"),
    [("", True, "4 skipped"), ("1", False, "1 failed, 3 skipped"), ("1", True, "3 failed, 1 skip")],
)
def test_what_is_absent_fails_in_ci_and_skips_elsewhere(tmp_path, ci, has_shared, outcome):
    (tests := tmp_path / "clone/tests").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("conftest.py"), tests)
    (tests / "test_needy.py").write_text(NEEDY)
    if has_shared:
        (tmp_path / "shared/data/set").mkdir(parents=True)
    command = [sys.executable, "-m", "pytest", "--quiet", tests]
    settings = os.environ | {"CI": ci, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}  # They load slowly.
    ran = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert ran.stdout.splitlines()[-1].startswith(outcome), ran.stdout


def test_every_listed_format_file_is_there(data):
    """An absent one would pass for a damaged one, since both raise ReadError."""
    with (data / "formats/expected.csv").open(newline="") as table:
        assert all(data / f"formats/{row['path']}" for row in csv.DictReader(table))
