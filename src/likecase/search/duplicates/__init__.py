"""Audit an archive for copies, and a split for what leaks across it. Nothing is changed."""

from likecase.search.duplicates.groups import find_duplicates
from likecase.search.duplicates.leakage import Leakage, find_leakage
from likecase.search.duplicates.report import duplicates_report, leakage_report

__all__ = ["Leakage", "duplicates_report", "find_duplicates", "find_leakage", "leakage_report"]
