"""Log lines for people, or as JSON for collectors."""

import json
import logging
from datetime import UTC, datetime

from pithead.settings import Settings

_FIELDS = ("job", "slot", "schedule", "user")


class _Formatter(logging.Formatter):
    def __init__(self, role: str, as_json: bool) -> None:
        super().__init__()
        self.role, self.as_json = role, as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {name: getattr(record, name) for name in _FIELDS if hasattr(record, name)}
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if self.as_json:
            line = {"time": time, "level": record.levelname, "role": self.role, "message": record.getMessage()}
            return json.dumps(line | fields | ({"traceback": trace} if trace else {}))
        # A user's line feed must not pass for a log line of its own.
        message = " ".join(record.getMessage().splitlines())
        tags = "".join(f" {name}={value}" for name, value in fields.items())
        return f"{time} {record.levelname:<7} {self.role:<11} {message}{tags}\n{trace}".rstrip()


def start_logging(settings: Settings, role: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(role, settings.log_format == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("pithead", "pithead_web", "pithead_worker"):
        logging.getLogger(package).setLevel(logging.INFO)
