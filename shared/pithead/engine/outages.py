"""Waits out an object store's outage, and tells one from a refusal."""

import errno
import logging
import random
import time
from collections.abc import Callable
from typing import Any, TypeVar

from pithead.errors import StorageError

logger = logging.getLogger(__name__)

T = TypeVar("T")

RETRY_SECONDS = 60


def with_retries(request: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Repeats a request, which must be safe to repeat, while the store is busy or away."""
    deadline, pause = None, 0.1
    while True:
        try:
            return once(request, *arguments, **keywords)
        except _OutageError as outage:
            if deadline is None:
                logger.warning("%s Trying again for %d seconds.", outage, RETRY_SECONDS)
                deadline = time.monotonic() + RETRY_SECONDS
            elif time.monotonic() > deadline:
                raise
        time.sleep(random.uniform(pause / 2, pause))
        pause = min(2 * pause, 4)


def once(request: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Raises `StorageError` for the store's faults. A missing key and this machine's own faults pass unchanged."""
    try:
        return request(*arguments, **keywords)
    except (MemoryError, TypeError, ValueError):
        raise
    except Exception as error:
        # s3fs turns botocore's error, which holds the answer, into an OSError.
        if answer := getattr(error.__cause__ or error, "response", None):
            status, code = answer.get("ResponseMetadata", {}).get("HTTPStatusCode", 500), answer["Error"].get("Code")
            if status == 404 and code != "NoSuchBucket":
                raise
            if status < 500 and status not in (408, 429) and code != "RequestTimeout":
                raise StorageError(f"The storage refused a request ({code}). Check its keys and rights.") from error
            raise _OutageError(f"The storage is not answering ({code or status}).") from error
        if isinstance(error, FileNotFoundError) or getattr(error, "errno", None) in _LOCAL_FAULTS:
            raise
        raise _OutageError(f"The storage is not answering ({type(error).__name__}).") from error


class _OutageError(StorageError):
    pass


_LOCAL_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES)
