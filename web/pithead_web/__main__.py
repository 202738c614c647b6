"""`python -m pithead_web HOST PORT`."""

import sys

from pithead_web.server import serve

serve(sys.argv[1], int(sys.argv[2]))
