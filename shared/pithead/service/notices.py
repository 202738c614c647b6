"""Tells the admins' targets when a scheduled run fails or its version is held."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial

from sqlalchemy import select, update

from pithead.catalog.tables import Connection, Schedule, ScheduleRun
from pithead.service.site import Site

logger = logging.getLogger(__name__)

RETRY_SECONDS = (10, 60, 600, 3600)


def send_due(site: Site) -> None:
    with site.catalog.reading() as session:
        due = list(session.execute(select(ScheduleRun, Schedule).join(Schedule).where(ScheduleRun.notice_due)))
        targets = list(session.scalars(select(Connection).where(Connection.kind == "notify"))) if due else []
    for run, schedule in due:
        # Claimed first, so that two coordinators send it once.
        claim = update(ScheduleRun).where(ScheduleRun.id == run.id, ScheduleRun.notice_due).values(notice_due=False)
        with site.catalog.writing() as session:
            claimed = session.connection().execute(claim).rowcount
        what = "failed" if run.outcome == "failed" else "made a version that was held back"
        link = f"{url.rstrip('/')}/schedules/{schedule.id}" if (url := site.settings.address("url")) else ""
        for target in targets if claimed else []:
            location = site.cipher.decrypt(target.encrypted_location)
            if location is None:
                logger.warning('The key to "%s" is lost, so its notice was not sent.', target.name)
            else:
                sending = partial(send, location, f'Pithead: "{schedule.name}" {what}', f"{run.note}\n{link}".strip())
                _deliver(sending, target.name, RETRY_SECONDS)


def send(location: str, title: str, body: str) -> bool:
    import apprise

    return bool(apprise.Apprise(location).notify(body, title, body_format=apprise.NotifyFormat.TEXT))


def _deliver(sending: Callable[[], bool], target: str, waits: Sequence[float]) -> None:
    if sending():
        return
    logger.warning('The notice to "%s" was not delivered.%s', target, " It will be sent again." if waits else "")
    if waits:
        retry = threading.Timer(waits[0], _deliver, (sending, target, waits[1:]))
        retry.daemon = True
        retry.start()
