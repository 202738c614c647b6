"""The steps that open originals, plan how to read each file, and read a part of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pithead.data.dataset import Note
from pithead.data.reading.arff import is_arff, take_arff
from pithead.data.reading.delimited import Share, plan_delimited, take_share
from pithead.data.reading.found import File, Found
from pithead.data.reading.options import Limits, Source
from pithead.data.reading.parquet import stretches, take_parquet
from pithead.data.reading.pieces import Intake, Request
from pithead.data.reading.receipt import brief
from pithead.data.reading.records import is_json, take_json
from pithead.data.reading.sources import Member, members_of
from pithead.data.reading.text import PLANNING_CHARACTERS, decoded, plain_text
from pithead.data.reading.workbook import take_workbook
from pithead.engine.codec import record
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.errors import InputError


@record
class Task:
    """What one step reads: a share of delimited text, a run of Parquet's row groups, or else a whole file."""

    number: int
    member: Member
    file: File
    part: Share | tuple[int, int] | None = None


@step
def list_members(space: Workspace, source: Source, limits: Limits) -> tuple[list[Member], tuple[Note, ...]]:
    return members_of(space, source, limits)


@step
def plan_file(space: Workspace, numbered: tuple[int, Member], request: Request) -> tuple[list[Task], Found]:
    number, member = numbered
    intake = Intake(space, request, number, File(member.name))
    parts: list[Share] | list[tuple[int, int]] | list[None] = [None]
    with _blaming(member.name if request.several else None):
        if member.form == "parquet":
            parts = stretches(space.storage.path(member.key), request.limits)
        elif member.form == "text":
            member, parts = _plan_text(space, member, intake)
    return [Task(number, member, intake.file, part) for part in parts], intake.finish(False)


@step
def read_part(space: Workspace, task: Task, request: Request) -> Found:
    intake, options = Intake(space, request, task.number, task.file, task.member.keys), request.options
    path = space.storage.path(task.member.key)
    with _blaming(task.member.name if request.several else None):
        if isinstance(task.part, Share):
            take_share(path, task.part, intake)
            return intake.finish(last=task.part.tail is not None)
        if task.part is not None:
            take_parquet(path, task.part, options, intake)
        elif task.member.form == "workbook":
            take_workbook(path, options, intake)
        else:
            with path.open("rb") as stream, decoded(stream, intake.encoding, request.limits) as text:
                (take_arff if is_arff(text.peek(whole_lines=False)) else take_json)(text, options, intake)
    found = intake.finish(last=True)
    # Each stretch of a Parquet file says the same about its columns.
    repeated = task.part is not None and task.part[0] > 0
    return replace(found, notes=tuple(note for note in found.notes if not (repeated and note.unit == "columns")))


@contextmanager
def _blaming(name: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}" if name else str(error), error.field) from None


def _plan_text(space: Workspace, member: Member, intake: Intake) -> tuple[Member, list[Share] | list[None]]:
    options = intake.request.options
    member, encoding = plain_text(space, member, options.encoding, intake.limits)
    intake.reading["encoding"] = encoding
    path = space.storage.path(member.key)
    with path.open("rb") as stream, decoded(stream, intake.encoding, intake.limits, block=PLANNING_CHARACTERS) as text:
        head = text.peek(whole_lines=False)
        if options.encoding is None and not encoding.startswith("utf"):
            reason = f"The text was read as {encoding}; set the encoding if its letters look wrong"
            words = dict.fromkeys(brief(word) for word in head.replace(",", " ").split() if not word.isascii())
            intake.receipt.add(reason, 1, "files", words)
        if (options.delimiter is None and is_json(head)) or is_arff(head):
            return member, [None]
        return member, plan_delimited(path, text, intake)
