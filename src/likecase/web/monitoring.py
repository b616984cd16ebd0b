"""Figures for Prometheus. Their labels are routes and statuses, never a user or a patient."""

from collections.abc import Callable
from importlib.metadata import version
from shutil import disk_usage

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from likecase.archive import Archive
from likecase.web.recording import Recorder

BUCKETS = 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120


class Monitor:
    def __init__(self, archive: Archive, recorder: Recorder) -> None:
        self.registry = registry = CollectorRegistry()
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
        self.gauge("images", "Images in the archive.", lambda: len(archive))
        self.gauge("log_failing", "1 if the log could not be written.", lambda: recorder.failing)
        self.gauge(
            "free_bytes", "Room on the archive's disk.", lambda: disk_usage(archive.path).free
        )

    def gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        """Report a figure as likecase_`name`. It is read at each scrape."""
        Gauge(f"likecase_{name}", meaning, registry=self.registry).set_function(read)

    def count(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
