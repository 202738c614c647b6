import numba
import pytest
from filelock import FileLock
from numba.core import event

from pithead.cli import rehearsals
from pithead.cli.rehearsals import REHEARSALS
from pithead.cli.warm_up import compile_all
from pithead.engine import kernels
from pithead.engine.options import validate
from pithead.mining.registry import algorithm_names, find_algorithm
from pithead.service.samples import SAMPLES


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(kernels, "cache_folder", lambda _: tmp_path)
    return tmp_path


def test_every_method_is_rehearsed():
    built_in = {name for name in algorithm_names() if find_algorithm(name).fit.__module__.startswith("pithead.")}
    assert {one.algorithm for one in REHEARSALS.values()} == built_in
    for one in REHEARSALS.values():
        assert one.sample in SAMPLES and validate(find_algorithm(one.algorithm).params, one.params)


def test_a_rehearsal_fits_and_scores(tmp_path):
    rehearsals.rehearse(REHEARSALS["logistic"], tmp_path)
    assert (tmp_path / "model").exists()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_it_goes_on_past_a_failure_and_repeats_only_that(cache, monkeypatch):
    monkeypatch.setattr(rehearsals, "REHEARSALS", {"first": 1, "faulty": 0, "last": 1})
    monkeypatch.setattr(rehearsals, "rehearse", lambda divisor, _: 1 / divisor)
    told = []
    assert compile_all(told.append) == compile_all(told.append) == ["faulty"]
    assert told == ["1 of 3: first", "2 of 3: faulty", "3 of 3: last", "2 of 3: faulty"]


def test_compiling_aside_leaves_the_lock_to_jobs(cache):
    held = []

    class Watcher(event.Listener):
        def on_start(self, _):
            held.append(FileLock(cache / "lock", is_singleton=True).is_locked)

        def on_end(self, _):
            pass

    twice = kernels.kernel(lambda x: x + x)
    with event.install_listener("numba:compile", Watcher()):
        with kernels.compiling_aside():
            twice.compile((numba.int64,))
        assert len(list(cache.glob("*.nbc"))) == 1
        twice.compile((numba.float64,))
    assert held == [False, True]
