"""Audit an archive for copies, and a split for what leaks across it. Nothing is changed."""

from likecase.audit.groups import find_duplicates
from likecase.audit.leakage import Leakage, find_leakage
from likecase.audit.report import duplicates_report, leakage_report

__all__ = ["Leakage", "duplicates_report", "find_duplicates", "find_leakage", "leakage_report"]
