"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all but `soak` and `hosts`, each in a new process."""

import subprocess
import sys
from pathlib import Path

NOT_BY_DEFAULT = {"__init__", "__main__", "csv_files", "harness", "hosts", "points", "scripts", "soak", "ways"}

for name in sys.argv[1:] or sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - NOT_BY_DEFAULT):
    print(f"## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
