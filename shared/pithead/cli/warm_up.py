"""Compiles the kernels of k-means and rules while the user is still choosing a file. `pithead up` runs it."""

import os
import signal
import sys

from pithead.version import code_version


def warm_up() -> None:
    import numpy as np
    import pandas as pd

    from pithead.local import run

    random = np.random.default_rng(0)
    run("kmeans", pd.DataFrame(random.normal(size=(500, 3))), k=3)
    run("rules", pd.DataFrame({"items": [list(map(str, random.zipf(2, 5))) for _ in range(500)]}), min_support=0.02)


def warm_up_once() -> None:
    from pithead.engine.kernels import cache_folder

    folder = cache_folder("warm")
    if folder and not (done := folder / f"{code_version()}-{sys.implementation.cache_tag}").exists():
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        os.nice(5)
        warm_up()
        done.touch()
