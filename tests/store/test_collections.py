import pytest

from likecase import QueryError


def notes(collections, collection):
    return [(case.id, case.details["note"]) for case in collections.cases(collection.id)]


def test_cases_keep_their_order_and_saving_again_keeps_the_note(archive):
    collections = archive.collections
    tumours = collections.create(" Brain  tumours ")
    collections.save(tumours.id, 9, "dural tail")
    collections.save(tumours.id, 2)
    collections.save(collections.create("Brain tumours").id, 9)
    assert notes(collections, tumours) == [(9, "dural tail"), (2, "")]
    collections.save(tumours.id, 9, "")
    collections.discard(tumours.id, 2)
    assert notes(collections, tumours) == [(9, "")]
    assert [(each.name, each.size) for each in collections.all()] == [("Brain tumours", 1)]


def test_several_cases_are_saved_as_one_edit_or_not_at_all(archive):
    collections = archive.collections
    several = collections.create("several")
    with pytest.raises(QueryError, match="no image 999"):
        collections.save_all(several.id, [4, 999])
    collections.save_all(several.id, [3, 1], "alike")
    assert notes(collections, several) == [(3, "alike"), (1, "alike")]
    archive.undo()
    assert notes(collections, several) == []


def test_removing_an_image_takes_its_note_but_deleting_a_collection_takes_no_image(archive):
    collections = archive.collections
    both = collections.create("both")
    for image in (1, 2):
        collections.save(both.id, image, "note")
    archive.remove(1)
    assert notes(collections, both) == [(2, "note")]
    collections.delete(both.id)
    assert (collections.all(), len(archive)) == ([], 71)


def test_mistakes_are_named(archive):
    collections = archive.collections
    first, _ = collections.create("first"), collections.create("second")
    for mistake, cause in [
        (lambda: collections.create(" "), "needs a name"),
        (lambda: collections.rename(first.id, "second"), "another collection"),
        (lambda: collections.save(first.id, 999), "no image 999"),
        (lambda: collections.cases(999), "no collection 999"),
    ]:
        with pytest.raises(QueryError, match=cause):
            mistake()
    assert collections.rename(first.id, "third") == collections.get(first.id)
