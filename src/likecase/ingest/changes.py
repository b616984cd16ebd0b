"""Decide, without opening a file, how much of it must be read."""

import os
from dataclasses import replace

from likecase.io.remote import stamp_anywhere
from likecase.store import images
from likecase.store.database import Database
from likecase.store.sources import SourceState, location_of
from likecase.workers.jobs import Job
from likecase.workers.reading import MASK


def is_current(job: Job, state: SourceState) -> bool:
    if not state.complete or state.stamp != job.stamp:
        return False
    if job.named and any(reason == MASK and not member for _, member, reason in state.left_out):
        return False
    if state.frames is not None and not (job.frames and job.frames.issubset(state.frames)):
        return False
    return all(
        stamp_anywhere(location_of(os.fsencode(file)))[0] == stamp
        for file, stamp in state.companions.items()
    )


def remaining(db: Database, job: Job, state: SourceState | None) -> Job:
    """Widen a job to all that the archive holds of its file, less what an earlier run did."""
    if state is None:
        return job
    if job.frames is not None:
        held = {image.frame for image in images.at(db, job.location)}
        whole = state.complete and state.images and state.frames is None
        job = replace(job, frames=None if whole else job.frames | held)
    frames = None if state.frames is None else frozenset(state.frames)
    interrupted = (state.stamp, frames) == (job.stamp, job.frames)
    done = frozenset(state.members if interrupted else ())
    return replace(job, named=job.named or state.images, done=done)
