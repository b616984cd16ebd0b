"""Find the cases in an imaging archive that look like the one in front of you."""

from importlib import import_module
from typing import TYPE_CHECKING

from likecase.errors import (
    ArchiveError,
    EncoderError,
    LikecaseError,
    MaskError,
    QueryError,
    ReadError,
)

if TYPE_CHECKING:
    from likecase.archive import Archive
    from likecase.audit.findings import AuditFinding
    from likecase.audit.leakage import Leakage
    from likecase.audit.map import ImageMap
    from likecase.audit.result import Audit
    from likecase.audit.split import Split
    from likecase.federation.federation import Federation
    from likecase.federation.merging import FederatedHits
    from likecase.federation.shards import Shards
    from likecase.ingest.pipeline import Progress
    from likecase.io.reader import read
    from likecase.publishing.review import TeachingSet
    from likecase.records import Hit, Image, ImageDescriptors, Problem, Query, Region, Report
    from likecase.render.hits import Hits
    from likecase.search.findings import Finding
    from likecase.search.learning.fit import Learned
    from likecase.search.learning.suggest import Suggestion
    from likecase.store.browse import Facet, Page
    from likecase.store.cases import Case
    from likecase.store.catalog import Info
    from likecase.store.collections import Collection
    from likecase.store.edits import Change, Edit
    from likecase.upkeep.check import Checkup
    from likecase.upkeep.reencode import Reencoded

__all__ = [
    "Archive",
    "ArchiveError",
    "Audit",
    "AuditFinding",
    "Case",
    "Change",
    "Checkup",
    "Collection",
    "Edit",
    "EncoderError",
    "Facet",
    "FederatedHits",
    "Federation",
    "Finding",
    "Hit",
    "Hits",
    "Image",
    "ImageDescriptors",
    "ImageMap",
    "Info",
    "Leakage",
    "Learned",
    "LikecaseError",
    "MaskError",
    "Page",
    "Problem",
    "Progress",
    "Query",
    "QueryError",
    "ReadError",
    "Reencoded",
    "Region",
    "Report",
    "Shards",
    "Split",
    "Suggestion",
    "TeachingSet",
    "read",
]

_MODULES = {
    "Archive": "archive",
    "Audit": "audit.result",
    "AuditFinding": "audit.findings",
    "Case": "store.cases",
    "Change": "store.edits",
    "Checkup": "upkeep.check",
    "Collection": "store.collections",
    "Edit": "store.edits",
    "Facet": "store.browse",
    "FederatedHits": "federation.merging",
    "Federation": "federation.federation",
    "Finding": "search.findings",
    "Hits": "render.hits",
    "ImageMap": "audit.map",
    "Info": "store.catalog",
    "Leakage": "audit.leakage",
    "Learned": "search.learning.fit",
    "Page": "store.browse",
    "Progress": "ingest.pipeline",
    "Reencoded": "upkeep.reencode",
    "Shards": "federation.shards",
    "Split": "audit.split",
    "Suggestion": "search.learning.suggest",
    "TeachingSet": "publishing.review",
    "read": "io.reader",
}
"""Where each name is, unless that is `records`."""


def __getattr__(name: str) -> object:
    """Import on first use, so that `likecase --help` loads no numerical library."""
    if name not in __all__:
        raise AttributeError(f"module 'likecase' has no attribute {name!r}")
    return getattr(import_module(f"likecase.{_MODULES.get(name, 'records')}"), name)


def __dir__() -> list[str]:
    return __all__
