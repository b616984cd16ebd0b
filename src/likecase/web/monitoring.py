"""Figures for Prometheus. Their labels are routes and statuses, never a user or a patient."""

from collections.abc import Iterator
from importlib.metadata import version
from shutil import disk_usage

from prometheus_client import CollectorRegistry, Counter, Histogram, Info, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from likecase.archive import Archive
from likecase.web.indexing import Indexer
from likecase.web.recording import AccessRecorder

BUCKETS = 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120


class Monitor(Collector):
    """Counts and times requests, and reports how the archive and its syncing stand."""

    def __init__(self, archive: Archive, indexer: Indexer, recorder: AccessRecorder) -> None:
        self._archive, self._indexer, self._recorder = archive, indexer, recorder
        self.registry = registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        Info("likecase", "The release.", registry=registry).info({"version": version("likecase")})
        self._requests = Counter(
            "likecase_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "likecase_request_seconds",
            "Time until an answer starts.",
            ["route"],
            buckets=BUCKETS,
            registry=registry,
        )

    def count(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        """Yield the figures that are read afresh at each scrape."""
        state = self._indexer.state
        for name, meaning, value in (
            ("images", "Images in the archive.", len(self._archive)),
            ("free_bytes", "Room on the archive's disk.", disk_usage(self._archive.path).free),
            ("log_failing", "1 if the last write to the log failed.", self._recorder.failing),
            ("failed_files", "Files that failed in the last rounds.", state.failed),
            ("synced_timestamp_seconds", "When all sources were in step.", state.last_round),
        ):
            if value is not None:
                yield GaugeMetricFamily(f"likecase_{name}", meaning, value)
        for name, meaning, total in (
            ("added_images", "Images that were synced or received.", state.added),
            ("rounds", "Rounds of syncing.", state.rounds),
            ("failed_rounds", "Rounds in which a source failed.", state.failed_rounds),
            ("dicom_received", "Objects that were acknowledged.", state.received),
            ("dicom_refused", "Objects and associations that were refused.", state.refused),
        ):
            yield CounterMetricFamily(f"likecase_{name}", meaning, total)
