"""The merge tree, the merges that a worker can find, and large arrays in messages."""

import io
import operator
import weakref
from functools import partial

import numpy as np
import pytest

from pithead.engine import codec
from pithead.engine.merging import decode_merge, encode_merge, merge_in_tree, merge_step
from pithead.mining.classification.counts import Counts


@pytest.mark.parametrize(
    ("items", "shape"),
    [("a", "a"), ("abcd", "(((ab)c)d)"), ("abcde", "((((ab)c)d)e)"), ("abcdef", "((((ab)c)d)(ef))")],
)
def test_the_shape_of_the_tree(items, shape):
    assert merge_in_tree("({}{})".format, items, len(items)) == shape


def test_order_is_kept_at_any_count():
    for count in range(1, 140):
        assert merge_in_tree(operator.add, ([number] for number in range(count)), count) == list(range(count))


def test_few_values_are_held_at_once():
    alive, most = weakref.WeakValueDictionary(), []

    def tracked(value):
        alive[id(value)] = value
        most.append(len(alive))
        return value

    total = merge_in_tree(lambda a, b: tracked(a + b), (tracked(np.ones(1)) for _ in range(4**5)), 4**5)
    assert total == 4**5
    assert max(most) <= 4 * 5


@merge_step
def weighted(weight, earlier, later):
    return earlier + weight * later


def test_a_worker_finds_named_merges():
    for merge in (operator.add, np.add, np.minimum, max, partial(weighted, 2)):
        assert decode_merge(encode_merge(merge))(3, 4) == merge(3, 4)
    counts = Counts.of(np.array([1]))
    assert decode_merge(encode_merge(Counts.__add__))(counts, counts).weights.tolist() == [2]


def test_other_merges_have_no_name():
    def closure(earlier, later):
        return earlier

    for merge in (closure, lambda a, b: a, operator.mul, np.multiply, "{}{}".format, partial(weighted, object())):
        assert encode_merge(merge) is None


def test_counts_add_as_their_tables_do():
    random = np.random.default_rng(0)
    for _ in range(50):
        one, other = (Counts.of(random.integers(30, size=random.integers(40))) for _ in range(2))
        both = one + other
        assert both.keys.tolist() == sorted({*one.keys, *other.keys})
        assert (both.dense(30) == one.dense(30) + other.dense(30)).all()


def test_large_arrays_travel_uncopied_and_come_back_writable():
    large = np.arange(30_000.0).reshape(100, 300)
    arrays = [large, large.T, large.ravel()[::2], large > 5, large.astype("datetime64[s]"), np.arange(3)]
    buffers = codec.encode_buffers({"nested": (Counts(arrays[0], arrays[1]), arrays[2:])})
    assert np.shares_memory(np.asarray(buffers[2]), large)
    counts, rest = codec.decode_buffers(io.BytesIO(b"".join(buffers)))["nested"]
    for sent, received in zip(arrays, [counts.keys, counts.weights, *rest], strict=True):
        assert (received.dtype, received.flags.writeable) == (sent.dtype, True)
        assert np.array_equal(sent, received)
    with pytest.raises(ValueError, match="ends before"):
        codec.decode_buffers(io.BytesIO(b"".join(buffers)[:-1]))
