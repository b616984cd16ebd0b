import shutil

import pytest

from likecase import Archive
from likecase.store.index import updating
from tests.store.vectors import INDEXED_FROM, SIZE, add


@pytest.fixture(scope="session")
def large_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, Archive(tmp_path_factory.mktemp("large")) as made:
        patch.setattr(updating, "INDEXED_FROM", INDEXED_FROM)
        add(made, SIZE, seed=0)
    return made.path


@pytest.fixture
def early_index(monkeypatch):
    """Index from a size that a test can afford."""
    monkeypatch.setattr(updating, "INDEXED_FROM", INDEXED_FROM)


@pytest.fixture
def large(large_folder, tmp_path, early_index):
    """An archive of vectors that has an index."""
    with Archive(shutil.copytree(large_folder, tmp_path / "large.likecase")) as opened:
        yield opened


@pytest.fixture
def through_faiss(monkeypatch):
    """Take the route of a collection whose lists are long."""
    from likecase.store.index import scan

    for name in ("FEW", "UNAIDED_SEARCHES", "WORTH_SIEVING"):
        monkeypatch.setattr(scan, name, 0)
