"""An evaluation as one HTML page that needs no other file, and runs no script."""

from dataclasses import replace

from likecase.archive import Archive
from likecase.evaluation.result import Evaluation, ScoredQuery
from likecase.records import Hit
from likecase.render.sheet import as_text, templates

PICTURED = 5


def html_report(archive: Archive, evaluation: Evaluation) -> str:
    """Return the page. Its pictures of the worst queries carry no patient ids, dates or paths."""
    field = archive.catalog.terms.known_field(evaluation.protocol.field)

    def pictured(trial: ScoredQuery) -> list[Hit]:
        query = archive.get(trial.image)
        hits = [replace(query, region=archive.region(trial.outline)) if trial.outline else query]
        hits += [replace(archive.get(i), distance=d) for i, d in trial.shown[:PICTURED]]
        return [replace(hit, fields={field: hit.fields[field]}) for hit in hits]

    page = templates().get_template("evaluation.html")
    return as_text(
        page.render(
            title=f"likecase: the {evaluation.method} method, judged by {field}",
            summary=evaluation.summary(),
            figures=evaluation.as_json(),
            worst=[(trial, pictured(trial)) for trial in evaluation.worst()],
        )
    )
