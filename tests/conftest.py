import os
import re
import shutil
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import settings

from likecase import Archive
from likecase.cli import main
from likecase.evaluation.simulation import write_collection
from likecase.workers.pool import WorkerPool

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"
MISSING_LIBRARY = re.compile(r"Skipped: (needs the extra|could not import)")
"""How the reasons of `pytest.importorskip` start."""
LONGEST = "test_quality.py", "test_cluster.py", "test_page_edits.py", "test_page_access.py"


def pytest_collection_modifyitems(items):
    """Start the longest files first, so that no core idles at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_for_a_missing_library((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_for_a_missing_library((yield))


def fail_for_a_missing_library(report):
    """With CI set, a check that cannot run must not pass unnoticed."""
    skipped = report.skipped and isinstance(report.longrepr, tuple)
    if skipped and os.environ.get("CI") and MISSING_LIBRARY.match(reason := report.longrepr[2]):
        report.outcome, report.longrepr = "failed", f"{reason}. With CI set, that is a failure."
    return report


class BorrowingPool(WorkerPool):
    """Takes its processes from one pool for all tests, since each takes half a second to start."""

    shared = WorkerPool()

    @contextmanager
    def worker(self, purpose="decoding"):
        os.environ["PYTEST_CURRENT_TEST"] = ""  # A process is reused only in the same environment.
        with self.shared.worker(purpose) as worker:
            with self._lock:
                self._lent.add(worker)
            try:
                yield worker
            finally:
                with self._lock:
                    self._lent.discard(worker)


@pytest.fixture(scope="session", autouse=True)
def shared_workers():
    with closing(BorrowingPool.shared), patch("likecase.archive.WorkerPool", BorrowingPool):
        yield


class PublicData:
    """The folder of public data sets. Asking for what it lacks skips a test, or in CI fails it."""

    def __init__(self, folder):
        self._folder = folder

    def __fspath__(self):
        return str(self / "")

    def __truediv__(self, name):
        path = self._folder / name
        return path if path.exists() else self._lacks(name)

    def glob(self, pattern):
        return sorted(self._folder.glob(pattern)) or self._lacks(pattern)

    def _lacks(self, name):
        expected = os.environ.get("CI") and self._folder.parent.exists()
        (pytest.fail if expected else pytest.skip)(f"no public data at {self._folder / name}")


@pytest.fixture(scope="session")
def data():
    """The public data sets, which are not part of the repository: `data / "chest-xrays"`."""
    return PublicData(SHARED / "data")


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    """The case table of 24 simulated patients, two of each class, with three slices each."""
    folder = tmp_path_factory.mktemp("scans")
    return write_collection(folder, patients=24, seed=5, slices=3, size=128)


@pytest.fixture(scope="session")
def indexed(cases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexed") / "archive"
    # With one decoder, the ids follow the table's rows.
    with Archive(folder) as archive, patch("likecase.workers.local.decoders_for", return_value=1):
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
