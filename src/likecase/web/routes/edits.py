"""The edit log, and undo."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

from likecase.web.bodies import Id
from likecase.web.limits import MAX_PAGE
from likecase.web.replies import Reply
from likecase.web.roles import EDITOR, READER, SignedIn
from likecase.web.state import State, found

router = APIRouter(prefix="/edits", tags=["edits"], dependencies=READER)


class EditReply(Reply):
    id: int
    time: datetime
    user: str
    action: str
    summary: str
    undoes: int | None
    """The edit that this one took back."""
    undone: bool


@router.get("", response_model=list[EditReply])
def list_edits(
    state: State, image: Id | None = None, limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100
) -> Any:
    """Who changed labels, regions and notes, of one image or of all; the latest first."""
    return state.archive.history(image, limit=limit)


@router.post("/{edit}/undo", response_model=EditReply, dependencies=EDITOR)
def undo_edit(state: State, user: SignedIn, edit: Id) -> Any:
    """Take back an edit of your own. Undo the edit that this answers, to redo."""
    author = found(state.archive.catalog.edits.get, edit).user
    if state.authenticator.has_users and author != user.name:
        raise HTTPException(403, f"edit {edit} was made by {author}, and only they can undo it")
    return state.archive.undo(edit)
