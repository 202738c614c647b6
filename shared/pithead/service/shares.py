"""For admins: each project's disk and slot time, and the cap on its disk."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from pydantic import ByteSize, Field, TypeAdapter, ValidationError
from sqlalchemy import select

from pithead.catalog import usage
from pithead.catalog.tables import Project, now
from pithead.catalog.usage import Disk
from pithead.errors import InputError
from pithead.service import audit
from pithead.service.listing import found
from pithead.service.site import Site

RECENT_DAYS = 7
_SIZE = TypeAdapter[int](Annotated[ByteSize, Field(lt=2**63)])


@dataclass(frozen=True)
class Share:
    project: str
    disk: Disk
    slot_seconds: float
    recent_slot_seconds: float

    @property
    def cap_as_typed(self) -> str:
        """Rounded only if that leaves it the same."""
        if (cap := self.disk.cap) is None:
            return ""
        rounded = usage.spell_bytes(cap)
        return rounded if _size(rounded) == cap else str(cap)


def listed(site: Site, days: int = RECENT_DAYS) -> list[Share]:
    with site.everywhere().catalog.reading() as session:
        ever, recent = usage.slot_seconds(session), usage.slot_seconds(session, now() - timedelta(days=days))
        disks = [usage.disk_of(session, project) for project in session.scalars(select(Project).order_by(Project.name))]
    return [Share(disk.project, disk, ever.get(disk.project, 0), recent.get(disk.project, 0)) for disk in disks]


def set_disk_cap(site: Site, name: str, cap: int | str | None) -> Disk:
    """In bytes, or as a size such as `50GB`. One below what the project holds removes nothing."""
    size = None if cap is None else _size(str(cap))
    with site.everywhere().catalog.writing() as session:
        project = found(session, Project, name, "project")
        project.disk_cap = size
        detail = "No disk cap" if size is None else f"Disk capped at {size:,} bytes"
        audit.record(session, "project_changed", name, detail, project=name)
        return usage.disk_of(session, project)


def _size(text: str) -> int:
    # Alone, pydantic would read 1,5GB as one byte.
    if re.fullmatch(r"\d{1,18}(\.\d+)? ?[A-Za-z]*", text.strip()):
        with suppress(ValidationError):
            return _SIZE.validate_python(text)
    raise InputError("cap: give a size, such as 500MB or 1.5TB.", "cap")
