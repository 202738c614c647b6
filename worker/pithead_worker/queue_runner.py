"""The runner that a coordinator gives an algorithm: each round goes through Redis to the compute slots."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy.orm import Session

from pithead.broker import nodes, parcels
from pithead.broker.connection import UNREACHABLE
from pithead.broker.failures import Failure, JobFailedError
from pithead.catalog import states
from pithead.catalog.tables import Job, new_id
from pithead.engine import codec
from pithead.engine.runner import Merge, Runner
from pithead.errors import InputError
from pithead.service.site import Site
from pithead.version import code_version
from pithead_worker.compute import run_step, step_title
from pithead_worker.journal import Journal
from pithead_worker.progress import Progress
from pithead_worker.status_table import StatusTable

INSPECT_SECONDS = 0.1
LOSSES_TO_REPORT = 5


@dataclass
class _Round:
    step: str
    arguments: bytes
    unfinished: dict[int, bytes]
    finished: dict[int, bytes] = field(default_factory=dict)
    id: str | None = None
    """Its name in Redis, or None while Redis does not have it."""
    inspected: float = 0
    losses: int = 0
    """How often Redis has lost part of it since an item last finished."""
    had_trouble: bool = False
    """Whether a step of it failed, and so might take the coordinator with it."""


class QueueRunner(Runner):
    def __init__(self, site: Site, progress: Progress, status_table: StatusTable) -> None:
        super().__init__(site.workspace(progress.job.root))
        self.site, self.progress, self.slot, self.job_id = site, progress, status_table.slot_name(), progress.job.id
        self._status_table = status_table
        self._journal = Journal(self.space, progress.job.epoch)
        self._number = 0
        self._open_round = "none"
        self._last_slot: dict[str, str] = {}
        self._crowded_out = False

    def trace(self, series: str, value: float) -> None:
        self.progress.trace(series, value)

    def _show_progress(self, phase: str, fraction: float) -> None:
        self.progress.enter(phase, fraction)

    def _round(
        self, name: str, items: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any], merge: Merge | None
    ) -> Any:
        self._number += 1
        started = time.monotonic()
        arguments = parcels.wrap(self.space, codec.encode((args, kwargs)))
        wrapped = [parcels.wrap(self.space, codec.encode(item)) for item in items]
        digest = codec.fingerprint(codec.encode([code_version(), name, merge is None, arguments, wrapped]))
        if replayed := self._journal.replay(self._number, digest):
            return codec.decode(replayed)
        try:
            result = super()._round(name, wrapped, (arguments,), {}, merge)
        except BaseException:
            self._status_table.set_waiting(False)
            # Nobody waits for the other items now, even if it was a merge ending a search early and the fit goes on.
            with suppress(*UNREACHABLE):
                self.site.rounds.close(self.job_id, self._open_round)
            raise
        self._journal.add(self._number, digest, codec.encode(result), started)
        return result

    def _results(self, name: str, items: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Any]:
        """Takes the items and arguments as `_round` wrapped them."""
        round = _Round(name, args[0], dict(enumerate(items)))
        self.progress.begin_round(step_title(name), len(items))
        for number in range(len(items)):
            self._status_table.set_waiting(True)
            while number not in round.finished:
                self.progress.save_if_due()
                self._journal.write_if_due()
                try:
                    self._advance(round)
                except UNREACHABLE:
                    # A reply may have been lost with a result in it, so what is unfinished is listed anew.
                    round.id, self.progress.unserved = None, True
                    time.sleep(0.2)
            self._status_table.set_waiting(False)
            yield parcels.unwrap(self.site.storage, round.finished.pop(number))

    def _advance(self, round: _Round) -> None:
        if round.id is None:
            self._open(round)
            if round.id is None:
                return
        helped = self._crowded_out and not round.had_trouble and self._help_out(round)
        for result in self.site.rounds.results(round.id, 0 if helped else INSPECT_SECONDS / 2):
            self._accept(round, *codec.decode(result))
        if round.unfinished and time.monotonic() - round.inspected > INSPECT_SECONDS:
            self._inspect(round)

    def _open(self, round: _Round) -> None:
        job, name = self.progress.job, new_id()
        spec = codec.encode([job.root, round.step, round.arguments])
        # A slot that has just had an item has its files mapped, and its bounds at hand.
        items = [(n, self._last_slot.get(codec.fingerprint(item), ""), item) for n, item in round.unfinished.items()]
        weight = states.SLOT_WEIGHTS[job.priority]
        if self.site.rounds.open(job.id, job.epoch, name, code_version(), weight, spec, items):
            round.id, round.inspected, self._open_round = name, time.monotonic(), name
        else:
            time.sleep(0.2)

    def _accept(self, round: _Round, number: int, slot: str, seconds: float, outcome: bytes | Failure) -> None:
        if isinstance(outcome, Failure):
            if outcome.kind == "refused":
                # A fit may catch a step's refusal, as it can on threads.
                raise JobFailedError(outcome) if outcome.traceback else InputError(outcome.message, outcome.field)
            self._try_again(round, number, slot, nodes.Interruption(outcome.message, outcome.traceback))
            return
        if len(self._last_slot) > 100_000:
            self._last_slot.clear()
        self._last_slot[codec.fingerprint(round.unfinished.pop(number))] = slot
        round.finished[number], round.losses = outcome, 0
        self._stages.items_finished(*self.progress.finish_item(number, slot, seconds))

    def _inspect(self, round: _Round) -> None:
        round.inspected = time.monotonic()
        found = self.site.rounds.inspect(self.job_id, round.id or "", len(round.unfinished))
        if found is None:
            # A cancel closes the round too, and then it must not be opened again.
            self.progress.save()
            round.id, round.losses = None, round.losses + 1
            if round.losses >= LOSSES_TO_REPORT:
                nodes.report_evictions(self.site.broker)
            return
        self.progress.compiling, self.progress.unserved = found.compiling, found.unserved
        self._crowded_out = self.progress.job.queue == "quick" and (self._crowded_out or found.crowded_out)
        for number, slot in found.lost:
            self._try_again(round, number, slot, nodes.interruption_of(self.site.broker, slot))

    def _help_out(self, round: _Round) -> bool:
        """Runs one of a small job's steps here, rather than wait for another job's long steps to end."""
        claim = self.site.rounds.claim_own(self.job_id, self.slot)
        if claim is None:
            return False
        self._status_table.set_waiting(False)
        arguments = parcels.unwrap(self.site.storage, round.arguments)
        _, result = run_step(self.space, self.slot, claim, round.step, lambda: arguments)
        self._status_table.set_waiting(True)
        # It took no slot's time, so the job's share of the slots is not charged.
        self.site.rounds.commit(self.slot, claim, 0, result)
        return True

    def _try_again(self, round: _Round, number: int, slot: str, interruption: nodes.Interruption | None) -> None:
        """With no cause reported, a whole machine was lost. That is seldom the step's doing, and gets more tries."""
        round.had_trouble = True
        what = f'Step "{step_title(round.step)}" on part {number + 1}'
        place, tries = f"{self._number}:{number}", states.MAX_DEATHS
        if interruption is None:
            interruption, place, tries = (
                nodes.Interruption("its worker stopped answering"),
                f"{place} lost",
                states.MAX_LOSSES,
            )

        def count(session: Session, job: Job) -> None:
            states.log(session, job, f"{what} stopped on {slot}: {interruption.cause}.")
            if interruption.counts:
                states.count_death(job, place)

        self.progress.change(count)
        if self.progress.job.deaths.get(place, 0) >= tries:
            message = f"{what} failed {tries} times: {interruption.cause}."
            raise JobFailedError(Failure("refused", message, traceback=interruption.traceback))
        self.site.rounds.retry(self.job_id, round.id or "", number)
