"""Read the queries of a folder or a table."""

from pathlib import Path

from likecase.errors import LikecaseError, NotAnImageError, QueryError, ReadError, UnavailableError
from likecase.io.table import is_table, read_table
from likecase.io.walk import absolute, walk
from likecase.records import Query, TableRow


def listed_queries(source: Path) -> list[Query]:
    """Return a query for each file below a folder, or for each row of a case table."""
    if not (source := absolute(source)).exists():
        raise UnavailableError(source, "no such file or folder")
    if is_table(source):
        return [_of_row(source, row) for row in read_table(source)]
    if not source.is_dir():
        raise QueryError(f"{source.name} is no folder or table; use search for a single query")
    queries = []
    for file in walk(source):
        if isinstance(file, ReadError):
            raise file
        queries.append(Query(file))
    if not queries:
        raise QueryError(f"there are no files in {source}")
    return queries


def is_no_query(source: Path, error: LikecaseError) -> bool:
    """Tell whether a query failed only for being another file in a folder, such as a README."""
    return isinstance(error, NotAnImageError) and source.is_dir()


def _of_row(table: Path, row: TableRow) -> Query:
    if row.path is None:
        raise QueryError(f'{table.name} needs a column "path", with a file for each query')
    box = row.shape.box if row.shape and not row.shape.relative else None
    if row.shape and not box:
        raise QueryError(f"line {row.line} of {table.name} needs its box in pixels")
    patient = row.fields.get("patient")
    return Query(
        row.path,
        frame=row.frame,
        mask=row.mask,
        box=box,  # type: ignore[arg-type]
        patient=None if patient is None else str(patient),
    )
