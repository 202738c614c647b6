"""What a kind of job gives Pithead: a spec, with its work. The kinds are in `kinds/`; see CONTRIBUTING.md."""

import pkgutil
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sqlalchemy.orm import Session

from pithead.catalog import inputs, states, usage
from pithead.catalog.inputs import Inputs
from pithead.catalog.tables import DATA, DatasetVersion, Job, Queue
from pithead.engine.codec import Schema
from pithead.errors import ConflictError
from pithead.service import kinds
from pithead.service.site import Site

if TYPE_CHECKING:
    from pithead.service.job_context import JobContext

Change = Callable[[Session, Job], None]
"""Runs in a writing transaction, and only if the job is still its coordinator's."""

AFTER = "after."
"""Begins the role of a job that is waited for but not read."""
SMALL_JOB_CELLS = 2 * 10**6

_specs: dict[str, type["JobSpec"]] = {}


class JobSpec(Schema):
    """Each subclass is a kind of job. The catalog stores its fields, so one added later needs a default."""

    kind: ClassVar[str]
    """Its stored name, of up to 16 characters."""
    listed: ClassVar[bool] = True
    """Whether the list of jobs shows it unasked."""
    lasts: ClassVar[timedelta | None] = None
    """How long after its end it is deleted."""
    defines_dataset: ClassVar[bool] = False
    """Whether the dataset that it makes is refreshed from its spec, so that it must stay as long."""
    takes_disk: ClassVar[bool] = True
    """Whether it is refused while its project is at its disk cap."""
    follows: ClassVar[tuple[str, ...]] = ()
    """The roles of the datasets that it reads like its training data."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.kind in _specs or len(cls.kind) > 16:
            raise TypeError(f"{cls.__name__} needs a `kind` of its own, of up to 16 characters")
        _specs[cls.kind] = cls

    @classmethod
    def of(cls, job: Job) -> Self:
        """As the job's own kind if that is a subclass, and blank if it is not or if its plugin is gone."""
        own = all_kinds().get(job.kind)
        return own.model_validate(job.spec) if own and issubclass(own, cls) else cls()

    def work(self, context: "JobContext") -> Change:
        """Stores the job's files, and returns the change that makes them count. After a crash it runs again."""
        raise missing_kind(context.job)

    def enqueue(self, session: Session, reads: Inputs, makes: DatasetVersion | None = None, **fields: Any) -> Job:
        """Queues a job, which waits for the unfinished among what it `reads`. `fields` are its other columns."""
        if self.takes_disk and not makes:
            usage.require_room(session)
        found = inputs.current(session, reads, self.follows)
        subject = makes or found.get(DATA) or next(iter(found.values()))
        fields = {"queue": "quick" if isinstance(subject, Job) else queue_for(subject), **fields}
        spec = self.model_dump(mode="json")
        job = states.enqueue(session, subject, kind=self.kind, spec=spec, makes_dataset=makes is not None, **fields)
        for role, input in found.items():
            inputs.record(session, job, role, input, role in self.follows)
        return job

    def repeated(self, reads: Inputs) -> tuple["JobSpec", Inputs]:
        """The spec and inputs of a job that runs this one again."""
        return self, {role: input for role, input in reads.items() if not role.startswith(AFTER)}

    def run_again(self, site: Site, user: str, job: Job) -> Job | None:
        """For a kind whose retry is more than a `repeated` job."""
        return None

    def on_dataset_ready(self, session: Session, job: Job) -> None:
        """Called for a queued job, in the transaction that finishes a dataset that it waited for."""

    def may_be_pruned(self) -> bool:
        """Whether a source or a schedule made it, and may remove it when newer ones have come."""
        return False


def all_kinds() -> Mapping[str, type[JobSpec]]:
    _import_kinds()
    return _specs


def missing_kind(job: Job) -> ConflictError:
    return ConflictError(f'This Pithead has no job of the kind "{job.kind}". Is a plugin missing?')


def queue_for(version: DatasetVersion) -> Queue:
    """A first guess. A job that proves it wrong is moved by the rescuer."""
    return "quick" if (version.cells or 0) <= SMALL_JOB_CELLS else "long"


@cache
def _import_kinds() -> None:
    for module in pkgutil.iter_modules(kinds.__path__):
        import_module(f"{kinds.__name__}.{module.name}")
