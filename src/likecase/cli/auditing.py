"""Print and write an audit, for the commands `audit` and `duplicates`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from likecase.cli.console import LISTED, plain, progress_bar

if TYPE_CHECKING:
    from likecase.audit.progress import OnProgress
    from likecase.audit.result import Audit

SHOWN_IMAGES = 4


@contextmanager
def showing_progress() -> Iterator["OnProgress"]:
    """Show a progress bar, and yield an `on_progress` that names an audit's stages on it."""
    with progress_bar() as bar:
        task = bar.add_task("", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage.lower(), completed=done, total=total
        )


def print_unchecked(unchecked: list[str]) -> None:
    for text in unchecked:
        print(plain(f"not checked: {text}"))


def print_audit(audit: "Audit", *, all_of_it: bool) -> None:
    """Print what was not checked, then the findings by kind, and last the conclusion."""
    from likecase.audit.findings import undismissed

    print_unchecked(audit.unchecked)
    for section in audit.sections():
        shown = undismissed(section.findings)
        dismissed = len(section.findings) - len(shown)
        aside = f", and {dismissed:,} dismissed" if dismissed else ""
        print(plain(f"{section.title}: {len(shown):,}{aside}"))
        for finding in shown if all_of_it else shown[:LISTED]:
            name = f"{finding.name}: " * (not finding.hits)
            print(plain(f"  {name}{finding.summary}" + " (confirmed)" * bool(finding.verdict)))
            hits = finding.hits if all_of_it else finding.hits[:SHOWN_IMAGES]
            for hit in hits:
                print(plain(f"    {hit.id}  {hit.path}" + f", frame {hit.frame}" * bool(hit.frame)))
            if more := len(finding.hits) - len(hits):
                print(f"    and {more:,} more")
        if not all_of_it and len(shown) > LISTED:
            print(f"  and {len(shown) - LISTED:,} more; --verbose lists them")
    print(plain(audit.conclusion()))
