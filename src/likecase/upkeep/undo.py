"""Take back an edit, by making the opposite changes as a new one."""

from collections import defaultdict

from likecase.errors import QueryError
from likecase.regions import edit as regions
from likecase.store.catalog import Catalog
from likecase.store.edits import Change, Edit, current_user
from likecase.store.fields import LABEL


def undo(catalog: Catalog, number: int | None) -> Edit:
    """Undo an edit, or the user's last one, wholly or not at all. Return the edit that does so."""
    edits = catalog.edits
    with catalog.write():
        if number is None and (number := edits.last_in_force(current_user())) is None:
            raise QueryError(f"{current_user()} has made no edit that could be undone")
        edit = edits.get(number)
        if edit.undone:
            raise QueryError(f"edit {number} ({edit.action}) has been undone already")
        changes = edits.changes(number)
        with edits.editing(_opposite(edit), undoes=number):
            reverted = _revert_labels(catalog, [each for each in changes if each.kind == "label"])
            for change in reversed(changes):
                if change.kind == "region":
                    reverted = reverted and regions.revert(catalog, change)
                elif change.kind != "label":
                    reverted = reverted and catalog.collections.revert(change)
            if not reverted:
                raise QueryError(
                    f"edit {number} ({edit.action}) cannot be undone, since what it changed has "
                    "changed again; undo the later edits first"
                )
        return edits.latest(images=None, user=None, limit=1)[0]


def _opposite(edit: Edit) -> str:
    verb, _, action = edit.action.partition(" ")
    return {"undo": f"redo {action}", "redo": f"undo {action}"}.get(verb, f"undo {edit.action}")


def _revert_labels(catalog: Catalog, changes: list[Change]) -> bool:
    layers = dict(catalog.images.layers([change.image for change in changes if change.image]))
    alike = defaultdict(list)
    for _, image, name, before, after in changes:
        if image is None or layers[image].get(LABEL, {}).get(str(name)) != after:
            return False
        alike[str(name), type(before), before].append(image)
    for (name, _, value), images in alike.items():
        catalog.edits.label(images, {name: value})
    return True
