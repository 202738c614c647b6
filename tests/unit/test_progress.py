"""The bar, and the time left."""

import operator

import pytest

from pithead.engine import stages
from pithead.engine.runner import LocalRunner, step, whole_fit
from pithead_worker.pace import Pace


@step
def same(space, item):
    return item


@whole_fit
def same_fit(runner, item):
    return item


@pytest.fixture
def bar():
    return {}


@pytest.fixture
def runner(bench, bar):
    return LocalRunner(bench.space, on_progress=lambda phase, fraction: bar.setdefault(round(fraction, 6)))


@pytest.mark.parametrize("small", [True, False])
def test_each_whole_fit_moves_the_bar(runner, bar, small):
    with runner.stage("Trying starts", 0.2, 0.6):
        runner.fits(same_fit, range(4), small)
    assert list(bar) == [0.2, 0.3, 0.4, 0.5, 0.6]


def test_a_round_goes_as_far_as_expected(runner, bar):
    with runner.stage("Choosing k", 0, 1):
        for share in (0.4, 0.6):
            runner.expect(share)
            runner.fits(same_fit, range(2), True)
    assert list(bar) == [0, 0.2, 0.4, 0.5, 0.6, 1]


def test_slow_rounds_of_unknown_number_each_take_half_of_what_is_left(runner, bar, monkeypatch):
    monkeypatch.setattr(stages, "GUESS_AFTER_SECONDS", 0)
    with runner.stage("Preparing", 0, 0.8):
        runner.map(same, range(2))
        runner.fold(same, operator.add, range(2))
        runner.advance(0.5)
    assert list(bar) == [0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8]


def test_quick_rounds_keep_to_their_stages_own_count(runner, bar, monkeypatch):
    monkeypatch.setattr(stages, "GUESS_AFTER_SECONDS", 1000)
    with runner.stage("Iterating", 0, 1):
        for done in (1, 2, 3):
            runner.map(same, range(2))
            runner.advance(done / 10)
    assert list(bar) == [0, 0.1, 0.15, 0.2, 0.25, 0.3, 1]


def test_a_round_goes_by_its_own_stages_name(bench):
    seen = []
    runner = LocalRunner(bench.space, on_progress=lambda *progress: seen.append(progress))
    with runner.stage("Trying starts", 0, 1):
        with runner.stage("Sampling", 0, 0.5):
            pass
        runner.fits(same_fit, range(2), True)
    assert seen[2:5] == [("Sampling", 0.5), ("Trying starts", 0.5), ("Trying starts", 0.75)]


def steady(start=0.0):
    """One percent a second, for twenty seconds."""
    pace = Pace(start, 1000)
    for second in range(1, 21):
        pace.observe(start + second / 100, 1000 + second, held_up=False)
    return pace


def test_a_resumed_job_is_judged_by_this_run_alone():
    assert (steady().estimate()[0], steady(0.5).estimate()[0]) == pytest.approx((80, 30))


def test_while_the_bar_stands_the_estimate_counts_down_and_then_goes():
    pace = steady()
    pace.observe(0.2, 1022, held_up=False)
    assert pace.estimate()[0] == pytest.approx(78)
    pace.observe(0.2, 1030, held_up=False)
    assert pace.estimate() is None


def test_downtime_does_not_count():
    pace = steady()
    pace.observe(0.2, 5000, held_up=True)
    pace.observe(0.21, 5001, held_up=False)
    assert pace.estimate()[0] == pytest.approx(79)


def test_there_is_no_estimate_from_a_bar_that_leapt_and_then_crawls():
    pace = Pace(0, 0)
    for start in range(11):
        pace.observe(0.29 + 0.021 * start, 1 + 10 * start, held_up=False)
        assert pace.estimate() is None


def test_a_long_history_gives_the_same_estimate():
    pace = Pace(0, 0)
    for second in range(1, 50_001):
        pace.observe(second / 100_000, second, held_up=False)
    assert pace.estimate()[0] == pytest.approx(50_000)
