"""`python -m pithead_web HOST PORT`."""

import logging
import signal
import sys
from typing import Any

import waitress

from pithead.logs import start_logging
from pithead.mining.registry import algorithm_names, find_algorithm
from pithead.service.site import Site
from pithead.settings import Settings
from pithead_web.app import create_app

settings = Settings.load()
start_logging(settings, "web")
logging.getLogger("waitress.queue").setLevel(logging.ERROR)
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
app = create_app(Site(settings))
for name in algorithm_names():
    find_algorithm(name)

proxy: dict[str, Any] = {
    "trusted_proxy": settings.trusted_proxy,
    "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto x-forwarded-host",
}
waitress.serve(
    app,
    host=sys.argv[1],
    port=int(sys.argv[2]),
    threads=16,
    connection_limit=400,
    asyncore_use_poll=True,
    # A little over the limit, the application's own refusal says what to do.
    max_request_body_size=int(settings.max_upload) + 64 * 2**20,
    **(proxy if settings.trusted_proxy else {}),
)
