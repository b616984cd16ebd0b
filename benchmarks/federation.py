"""Search the brain tumours in one archive, and dealt out among four by patient.

python -m benchmarks.federation DATA [--every 40]
"""

from contextlib import ExitStack
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.public_data import archive_of, parser, rows_of
from likecase import Archive, Federation, Query

MEMBERS = 4


def dealt_out(whole: Archive, patients: list[str], stack: ExitStack) -> Federation:
    """Stored descriptors depend on their own image alone, so a copy less the rest is a member."""
    members = []
    for number in range(MEMBERS):
        folder = stack.enter_context(TemporaryDirectory())
        members.append(member := stack.enter_context(Archive(whole.backup(folder))))
        own = whole.ids(where={"patient": patients[number::MEMBERS]})
        member.remove(set(whole.ids()) - set(own))
    return stack.enter_context(Federation(members))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--every", type=int, default=40, help="ask with every nth tumour")
    given = options.parse_args()
    folder = given.data.resolve() / "brain-tumours"
    rows = rows_of(folder)
    patients, asked = sorted({row["patient"] for row in rows}), rows[:: given.every]
    print(f"{len(rows)} images, {len(asked)} queries, among other patients")
    print("| Search | Hits in common | P@10, one archive | P@10, four |\n|---|---|---|---|")
    for name, outlined, methods in (
        ("all", None, ("image", "region", "locate")),
        ("bare", set(), ("locate",)),
    ):
        with ExitStack() as stack:
            whole = stack.enter_context(archive_of(folder, given.work, name, outlined))
            sites = dealt_out(whole, patients, stack)
            for method in methods:
                scores = []
                for row in asked:
                    mask = None if method == "image" else folder / row["mask"]
                    query = Query(folder / row["path"], mask=mask)
                    both = [
                        e.search(query, method=method, other_patients=True) for e in (whole, sites)
                    ]
                    common = set.intersection(*({hit.path for hit in hits} for hits in both))
                    right = (sum(h.fields["label"] == row["label"] for h in hits) for hits in both)
                    scores.append((len(common), *right))
                shown = " | ".join(f"{score / 10:.1%}" for score in np.mean(scores, axis=0))
                print(f"| {method}, {'with' if outlined is None else 'no'} outlines | {shown} |")


if __name__ == "__main__":
    main()
