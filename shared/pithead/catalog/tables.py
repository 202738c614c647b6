"""The catalog's tables. A change here needs a migration in `migrations/versions`."""

import secrets
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Text,
    TypeDecorator,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
from sqlalchemy.schema import ForeignKeyConstraint, UniqueConstraint

Role = Literal["viewer", "analyst", "admin"]
Priority = Literal["high", "normal", "low"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Queue = Literal["quick", "long", "uploads"]
ConnectionKind = Literal["folder", "s3", "sql", "notify"]
TicketKind = Literal["session", "link"]
TokenScope = Literal["all", "scoring"]

ACTIVE: tuple[Status, ...] = ("queued", "running")
UNSUCCESSFUL: tuple[Status, ...] = ("failed", "cancelled")

DEFAULT_PROJECT = "default"

DATA = "data"
"""The role of the dataset that a job works on."""


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return secrets.token_hex(6)


class UTCTime(TypeDecorator[datetime]):
    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        float: Double,
        datetime: UTCTime,
        dict[str, Any]: JSON,
        list[Any]: JSON,
        **dict.fromkeys((Role, Priority, Status, Queue, ConnectionKind, TicketKind, TokenScope), String(16)),
    }


class User(Base):
    __tablename__ = "users"
    __table_args__ = (Index(None, "issuer", "subject", unique=True),)

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[Role]
    """`admin` makes a site admin. Otherwise it grants nothing, and repeats their role in `default`."""
    password_hash: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    issuer: Mapped[str | None]
    """With `subject`, who they are at their OpenID Connect provider. Null for a local user."""
    subject: Mapped[str | None]
    vouched_until: Mapped[datetime | None]
    """When their tokens stop working, unless they sign in through the provider again."""
    admin_by_group: Mapped[bool] = mapped_column(default=False)


class Project(Base):
    __tablename__ = "projects"

    name: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    disk_cap: Mapped[int | None] = mapped_column(BigInteger)
    """In bytes."""


class Member(Base):
    __tablename__ = "members"

    user: Mapped[str] = mapped_column(ForeignKey("users.name", ondelete="CASCADE"), primary_key=True)
    project: Mapped[str] = mapped_column(ForeignKey("projects.name", ondelete="CASCADE"), primary_key=True)
    role: Mapped[Role]
    by_group: Mapped[bool] = mapped_column(default=False)
    """Whether it follows the user's groups at their provider."""


class InProject:
    """A table whose rows only their project's sessions see. See `scope`."""

    project: Mapped[str] = mapped_column(ForeignKey("projects.name"))


class NamedInProject(InProject):
    """One whose key is a name, which each project may use. The project ends the key."""

    project: Mapped[str] = mapped_column(ForeignKey("projects.name"), primary_key=True, sort_order=1)


def _names(column: str, table: str, on_delete: str | None = None) -> ForeignKeyConstraint:
    return ForeignKeyConstraint([column, "project"], [f"{table}.name", f"{table}.project"], ondelete=on_delete)


class Token(Base):
    __tablename__ = "tokens"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    user: Mapped[str] = mapped_column(ForeignKey("users.name", ondelete="CASCADE"))
    name: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    project: Mapped[str | None] = mapped_column(ForeignKey("projects.name", ondelete="CASCADE"))
    scope: Mapped[TokenScope] = mapped_column(default="all")
    expires_at: Mapped[datetime | None]

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= now()


class Ticket(Base):
    """A browser's session, or a sign-in link that has not been used."""

    __tablename__ = "tickets"

    digest: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[TicketKind]
    user: Mapped[str] = mapped_column(ForeignKey("users.name", ondelete="CASCADE"))
    expires_at: Mapped[datetime]


class SignInAttempt(Base):
    __tablename__ = "sign_in_attempts"

    id: Mapped[int] = mapped_column(primary_key=True)
    user: Mapped[str]
    address: Mapped[str]
    at: Mapped[datetime] = mapped_column(default=now, index=True)


class AuditEntry(Base):
    __tablename__ = "audit_entries"

    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    time: Mapped[datetime] = mapped_column(default=now, index=True)
    user: Mapped[str | None]
    project: Mapped[str | None]
    action: Mapped[str]
    subject: Mapped[str]
    detail: Mapped[str]
    token: Mapped[str | None]
    address: Mapped[str | None]


class Secret(Base):
    __tablename__ = "secrets"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class DatasetVersion(InProject, Base):
    __tablename__ = "datasets"
    __table_args__ = (UniqueConstraint("name", "version", "project"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str]
    version: Mapped[int]
    status: Mapped[str] = mapped_column(default="reading")
    """`reading`, `ready` or `failed`."""
    error: Mapped[str | None]
    error_field: Mapped[str | None]
    """The reading option that would settle the error, if one would."""
    upload: Mapped[str | None]
    """The storage folder of the originals, which versions read from the same files share."""
    files: Mapped[list[Any]] = mapped_column(default=list)
    """Each original's `key`, `filename`, `bytes` and `digest`."""
    options: Mapped[dict[str, Any]] = mapped_column(default=dict)
    job_id: Mapped[str]
    """The job that reads it."""
    digest: Mapped[str | None]
    """The same for versions with the same content and options."""
    rows: Mapped[int | None] = mapped_column(BigInteger)
    cells: Mapped[int | None] = mapped_column(BigInteger)
    bytes: Mapped[int] = mapped_column(BigInteger, default=0)
    layout: Mapped[str | None]
    columns: Mapped[list[Any]] = mapped_column(default=list)
    created_by: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    """When its data came, which orders the versions. Readings of the same files share it."""

    @property
    def is_undecided(self) -> bool:
        """Whether it was refused for want of an option, which the data that it follows may supply."""
        return self.status == "failed" and self.upload is not None and self.error_field not in (None, "file")

    @property
    def root(self) -> str:
        return f"datasets/{self.job_id}"


class DatasetFile(Base):
    """A line of a dataset's manifest. The trash spares what any manifest lists, so datasets can share files.

    A dataset of format 1 gets its manifest when it is first shared or measured.
    """

    __tablename__ = "dataset_files"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    root: Mapped[str] = mapped_column(index=True)
    """The storage folder of the dataset that wrote it."""
    bytes: Mapped[int | None] = mapped_column(BigInteger)
    """Null until it has been measured."""


class Job(InProject, Base):
    __tablename__ = "jobs"
    __table_args__ = (Index(None, "status", "queue", "project", "rank"), Index(None, "kind", "created_at"))

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    kind: Mapped[str] = mapped_column(String(16))
    makes_dataset: Mapped[bool] = mapped_column(default=False)
    """If so, `dataset_id` is the one it makes, and otherwise the one it works on."""
    name: Mapped[str]
    algorithm: Mapped[str | None]
    dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"), index=True)
    dataset_name: Mapped[str] = mapped_column(index=True)
    dataset_version: Mapped[int]
    params: Mapped[dict[str, Any]] = mapped_column(default=dict)
    spec: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """The fields of its kind's `JobSpec`."""
    schedule_id: Mapped[str | None] = mapped_column(ForeignKey("schedules.id", ondelete="SET NULL"), index=True)
    submitted_by: Mapped[str]

    priority: Mapped[Priority] = mapped_column(default="normal")
    queue: Mapped[Queue]
    rank: Mapped[float]
    """Within a project, lower starts first: the time of submission, shifted by priority."""
    status: Mapped[Status] = mapped_column(default="queued")
    epoch: Mapped[int] = mapped_column(default=0)
    """Counts starts. A coordinator's writes apply only while its epoch is the job's."""
    slot: Mapped[str | None]
    beat: Mapped[int] = mapped_column(default=0)
    """Raised every second while the coordinator lives."""
    deaths: Mapped[dict[str, Any]] = mapped_column(default=dict)

    phase: Mapped[str] = mapped_column(default="")
    fraction: Mapped[float] = mapped_column(default=0)
    activity: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """`traces`: by series, the latest pairs of iteration and value. `slots`: each one's `steps` and `seconds`.
    `rounds`: for a step's latest round, the slot that did each item, or null.
    `round`: the `step`, `done` and `total` of the round under way. `phases`: those in the log.
    `estimate`: the Unix times at which it should end and at which that goes stale, or null."""
    error: Mapped[str | None]
    error_field: Mapped[str | None]
    traceback: Mapped[str | None]
    summary: Mapped[dict[str, Any]] = mapped_column(default=dict)
    tables: Mapped[list[Any]] = mapped_column(default=list)
    has_model: Mapped[bool] = mapped_column(default=False)
    result_bytes: Mapped[int | None] = mapped_column(BigInteger, default=0)
    """Null for an older job, until it has been measured."""

    created_at: Mapped[datetime] = mapped_column(default=now, index=True)
    started_at: Mapped[datetime | None]
    resumed_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None] = mapped_column(index=True)

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def root(self) -> str:
        """Its storage folder. A dataset's files outlast the job that made them."""
        return f"{'datasets' if self.makes_dataset else 'jobs'}/{self.id}"


class JobInput(InProject, Base):
    """A dataset or a job that a job reads. Once that is deleted, only the role remains."""

    __tablename__ = "job_inputs"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    role: Mapped[str] = mapped_column(primary_key=True)
    dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"), index=True)
    input_job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id", ondelete="SET NULL"), index=True)
    awaited_job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id", ondelete="SET NULL"), index=True)
    """If the input was unfinished at submission, the job that makes it. These are the links of a chain."""
    follows: Mapped[bool] = mapped_column(default=False)
    """Whether the job reads the dataset like its training data, and so can use one that is undecided."""


class LogLine(InProject, Base):
    __tablename__ = "log_lines"

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), index=True)
    at: Mapped[datetime] = mapped_column(default=now)
    message: Mapped[str]


class Trash(Base):
    """Stored files to remove. Only what is listed here is ever removed, so a wrong catalog harms no storage."""

    __tablename__ = "trash"

    id: Mapped[int] = mapped_column(primary_key=True)
    prefix: Mapped[str] = mapped_column(index=True)
    due_at: Mapped[datetime] = mapped_column(index=True)


class LastTurn(Base):
    """When a project last took or gave up a place in a queue. It is a count, since machines' clocks differ."""

    __tablename__ = "last_turns"

    project: Mapped[str] = mapped_column(ForeignKey("projects.name", ondelete="CASCADE"), primary_key=True)
    queue: Mapped[Queue] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(BigInteger)


class SlotTime(Base):
    """What a project's steps took, by the hour in which they ended."""

    __tablename__ = "slot_time"

    project: Mapped[str] = mapped_column(ForeignKey("projects.name", ondelete="CASCADE"), primary_key=True)
    hour: Mapped[datetime] = mapped_column(primary_key=True)
    seconds: Mapped[float]


class PausedQueue(Base):
    __tablename__ = "paused_queues"

    name: Mapped[Queue] = mapped_column(primary_key=True)


class Connection(NamedInProject, Base):
    """A place that an admin has opened to analysts: to read data from, to deliver to, or to send notices to."""

    __tablename__ = "connections"

    name: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[ConnectionKind]
    encrypted_location: Mapped[str]
    """A path or URL, which may hold credentials. It is never shown."""
    writable: Mapped[bool] = mapped_column(default=False)
    """Whether it takes deliveries."""
    created_at: Mapped[datetime] = mapped_column(default=now)


class DataSource(NamedInProject, Base):
    """Where a dataset's next version comes from."""

    __tablename__ = "sources"
    __table_args__ = (_names("connection", "connections"),)

    dataset_name: Mapped[str] = mapped_column(primary_key=True)
    connection: Mapped[str]
    selector: Mapped[str]
    """A file pattern, or a SQL query."""
    options: Mapped[dict[str, Any]] = mapped_column(default=dict)


class Schedule(InProject, Base):
    __tablename__ = "schedules"
    __table_args__ = (UniqueConstraint("name", "project"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str]
    cron: Mapped[str]
    """Blank if only new data starts it."""
    timezone: Mapped[str]
    algorithm: Mapped[str]
    dataset_name: Mapped[str]
    params: Mapped[dict[str, Any]]
    priority: Mapped[Priority]
    window_column: Mapped[str | None]
    window_days: Mapped[int | None]
    keep_versions: Mapped[int]
    paused: Mapped[bool] = mapped_column(default=False)
    next_due_at: Mapped[datetime] = mapped_column(index=True)
    created_by: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    model: Mapped[str | None]
    """If set, it scores with that model and trains none."""
    score: Mapped[str | None]
    deliveries: Mapped[list[Any]] = mapped_column(default=list)
    on_new_data: Mapped[bool] = mapped_column(default=False)
    retries: Mapped[int] = mapped_column(default=0)
    notify: Mapped[str] = mapped_column(default="auto")
    seen: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """By dataset, the newest version that a run has known: when its data came, and the job that read it."""
    delivered: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """By destination, the digest of what last arrived there."""

    @property
    def retrains(self) -> bool:
        return self.model is None

    @property
    def model_name(self) -> str:
        return self.model or self.name

    @property
    def datasets(self) -> list[str]:
        """The names of those that it trains on and scores."""
        return list(dict.fromkeys(filter(None, (self.dataset_name if self.retrains else None, self.score))))


class ScheduleRun(InProject, Base):
    __tablename__ = "schedule_runs"
    __table_args__ = (UniqueConstraint("schedule_id", "due_at"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    schedule_id: Mapped[str] = mapped_column(ForeignKey("schedules.id", ondelete="CASCADE"))
    due_at: Mapped[datetime | None]
    """Null for a run started by hand or by new data."""
    job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id", ondelete="SET NULL"), index=True)
    """The job that retrains or, if none does, the one that scores."""
    outcome: Mapped[str] = mapped_column(default="running", index=True)
    """`running`, `promoted`, `held`, `succeeded` (it made no version), `skipped`, `failed` or `cancelled`."""
    note: Mapped[str] = mapped_column(default="")
    digest: Mapped[str | None]
    """Of the data and settings it trained on."""
    notice_due: Mapped[bool] = mapped_column(default=False, index=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    on_new_data: Mapped[bool] = mapped_column(default=False)
    started_by: Mapped[str | None]
    pruning_due: Mapped[bool] = mapped_column(default=False, index=True)

    @property
    def by_hand(self) -> bool:
        return self.due_at is None and not self.on_new_data

    @property
    def trigger(self) -> str:
        return "hand" if self.by_hand else "time" if self.due_at else "data"


class RunStage(InProject, Base):
    """One step of a run. A run that ended under format 1 has none."""

    __tablename__ = "run_stages"

    run_id: Mapped[int] = mapped_column(ForeignKey("schedule_runs.id", ondelete="CASCADE"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    """`refresh`, `train`, `gate`, `score` or `deliver`."""
    settings: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """Its dataset or delivery, as the schedule had it when the run began."""
    status: Mapped[str] = mapped_column(default="waiting")
    """`waiting`, `running`, `retrying`, `succeeded`, `skipped`, `failed` or `cancelled`; `promoted` or `held`."""
    note: Mapped[str] = mapped_column(default="")
    job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id", ondelete="SET NULL"), index=True)
    tried: Mapped[list[Any]] = mapped_column(default=list)
    """The ids of all the jobs that were queued for it."""
    failures: Mapped[int] = mapped_column(default=0)
    retry_at: Mapped[datetime | None]
    digest: Mapped[str | None]
    """Of what it delivers."""

    @property
    def destination(self) -> str:
        return f"{self.settings['connection']}/{self.settings['target']}"

    @property
    def title(self) -> str:
        if self.kind == "deliver":
            return "Deliver {table} to {target} in {connection}".format_map(self.settings)
        return f"{self.kind.capitalize()} {self.settings.get('dataset', '')}".strip()


class Notice(InProject, Base):
    __tablename__ = "notices"
    __table_args__ = (_names("target", "connections", "CASCADE"),)

    run_id: Mapped[int] = mapped_column(ForeignKey("schedule_runs.id", ondelete="CASCADE"), primary_key=True)
    target: Mapped[str] = mapped_column(primary_key=True)
    title: Mapped[str]
    body: Mapped[str]
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime | None] = mapped_column(index=True)
    """Null once it has arrived, or has been given up."""
    arrived: Mapped[bool] = mapped_column(default=False)


class NamedModel(NamedInProject, Base):
    __tablename__ = "models"

    name: Mapped[str] = mapped_column(primary_key=True)
    family: Mapped[str]
    current: Mapped[int]
    last_version: Mapped[int]
    segment_names: Mapped[dict[str, Any]] = mapped_column(default=dict)
    created_at: Mapped[datetime] = mapped_column(default=now)


class ModelVersion(NamedInProject, Base):
    __tablename__ = "model_versions"
    __table_args__ = (_names("model", "models", "CASCADE"),)

    model: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), index=True)
    held_because: Mapped[list[Any]] = mapped_column(default=list)
    pinned: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)
