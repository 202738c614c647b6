"""`python -m pithead_worker coordinator`, or `python -m pithead_worker worker SLOTS`."""

import sys

from pithead.logs import start_logging
from pithead.service.site import Site
from pithead.settings import Settings
from pithead_worker.node import Coordinator, Worker

settings = Settings.load()
start_logging(settings, sys.argv[1])
site = Site(settings)
if sys.argv[1] == "coordinator":
    site.catalog.migrate()
    Coordinator(site).run()
else:
    Worker(site, int(sys.argv[2])).run()
