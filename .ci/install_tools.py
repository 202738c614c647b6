"""`install_tools.py PREFIX PACKAGE...` installs programs from conda-forge."""

import asyncio
import sys
from pathlib import Path

from pithead.cli.redis_server import install_from_conda_forge

asyncio.run(install_from_conda_forge(Path(sys.argv[1]).resolve(), sys.argv[2:]))
