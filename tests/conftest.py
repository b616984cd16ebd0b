import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from likecase import Archive
from likecase.cli import main
from likecase.evaluation.simulation import write_collection

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The public data sets, which are not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the public data is not at {folder}")
    return folder


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    """The case table of 24 simulated patients, two of each class, with three slices each."""
    folder = tmp_path_factory.mktemp("scans")
    return write_collection(folder, patients=24, seed=5, slices=3, size=128)


@pytest.fixture(scope="session")
def indexed(cases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexed") / "archive"
    with Archive(folder) as archive:
        assert archive.add(cases).added == 72
    return folder


@pytest.fixture
def archive(indexed, tmp_path):
    """An archive of `cases` that a test may change. The scans themselves are shared."""
    with Archive(shutil.copytree(indexed, tmp_path / "scans.likecase")) as opened:
        yield opened


@pytest.fixture
def empty(tmp_path):
    with Archive(tmp_path / "empty.likecase") as opened:
        yield opened


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process, and return its exit status and what it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["likecase", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code or 0, out=out, err=err)

    return run
