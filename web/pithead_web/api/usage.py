"""Each project's disk and slot time, and the cap on its disk."""

from typing import Any

from apiflask import APIBlueprint
from pydantic import Field

from pithead.service import shares
from pithead_web.access import allow
from pithead_web.api.shapes import Answer, Request
from pithead_web.context import site

routes = APIBlueprint("api_usage", __name__, tag="Projects")


class Disk(Answer):
    """In bytes. A file that several versions share is counted once."""

    total: int
    originals: int
    datasets: int
    results: int
    cap: int | None


class Share(Answer):
    project: str
    disk: Disk
    slot_seconds: float
    recent_slot_seconds: float


class Shares(Answer):
    items: list[Share]


class Period(Request):
    days: int = Field(shares.RECENT_DAYS, ge=1, le=3660, description="What `recent_slot_seconds` covers.")


class DiskCap(Request):
    cap: int | str | None = Field(description="Bytes, or a size such as `50GB`. Null for no cap.")


@routes.get("/usage")
@routes.input(Period, location="query")
@routes.output(Shares)
@allow("admin")
def list_usage(query_data: Period) -> Any:
    """List each project's disk and slot time"""
    return {"items": shares.listed(site(), query_data.days)}


@routes.put("/projects/<project>/disk-cap")
@routes.input(DiskCap)
@routes.output(Disk)
@allow("admin")
def set_disk_cap(project: str, json_data: DiskCap) -> Any:
    """Set or lift the cap on a project's disk"""
    return shares.set_disk_cap(site(), project, json_data.cap)
