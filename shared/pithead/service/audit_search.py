"""Reading the audit log, a page at a time or whole."""

from collections.abc import Iterator

import pyarrow as pa
from pydantic import Field
from sqlalchemy import Select, func, or_, select

from pithead.catalog.tables import AuditEntry
from pithead.data.export import TableStream
from pithead.engine.codec import Schema
from pithead.service.audit import Action
from pithead.service.listing import Moment, Page, paged
from pithead.service.site import Site

_TEXTS = ("user", "project", "action", "subject", "detail", "token", "address")
_SCHEMA = pa.schema([("time", pa.timestamp("us", "UTC")), *((name, pa.string()) for name in _TEXTS)])
_BATCH_ROWS = 10_000


class AuditFilter(Schema):
    user: str | None = None
    project: str | None = None
    action: Action | None = None
    since: Moment | None = Field(default=None, description="A date or time. Without a zone, UTC.")
    before: Moment | None = None
    search: str | None = Field(default=None, description="Text in any field but the time.")


def listed(site: Site, wanted: AuditFilter, page: int = 1, per_page: int = 50) -> Page[AuditEntry]:
    with site.catalog.reading() as session:
        return paged(session, _newest_first(wanted), page, per_page)


def stream_of(site: Site, wanted: AuditFilter) -> TableStream:
    """The entries made so far. No transaction stays open while the client reads."""
    query = _newest_first(wanted)
    with site.catalog.reading() as session:
        extent = query.order_by(None).with_only_columns(func.count(AuditEntry.id), func.max(AuditEntry.id))
        rows, newest = session.execute(extent).one()

    def read() -> Iterator[pa.Table]:
        columns = query.with_only_columns(AuditEntry.id, *(getattr(AuditEntry, name) for name in _SCHEMA.names))
        highest = newest or 0
        while True:
            with site.catalog.reading() as session:
                batch = session.execute(columns.where(AuditEntry.id <= highest).limit(_BATCH_ROWS)).all()
            if not batch:
                return
            ids, *values = zip(*batch, strict=True)
            yield pa.table(values, schema=_SCHEMA)
            highest = ids[-1] - 1

    return TableStream(_SCHEMA, rows, read)


def _newest_first(wanted: AuditFilter) -> Select[AuditEntry]:
    """By the order of their commits, whatever the machines' clocks say."""
    equal = wanted.model_dump(include={"user", "project", "action"}, exclude_none=True)
    query = select(AuditEntry).filter_by(**equal).order_by(AuditEntry.id.desc())
    if wanted.since:
        query = query.where(AuditEntry.time >= wanted.since)
    if wanted.before:
        query = query.where(AuditEntry.time < wanted.before)
    if wanted.search:
        texts = (getattr(AuditEntry, name) for name in _TEXTS)
        query = query.where(or_(*(text.icontains(wanted.search, autoescape=True) for text in texts)))
    return query
