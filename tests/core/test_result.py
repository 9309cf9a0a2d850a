import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import flood_labels, in_scan_order, is_nested, p_of, random_grid

import typicalcut as tc


def cut_random_grid(seed, min_size=1, masked=False):
    mask = np.random.default_rng(seed).random((12, 17)) < 0.75 if masked else None
    graph = random_grid((12, 17), -1, 2.5, seed, mask)
    return graph, tc.typical_cut(graph, min_size=min_size)


@given(st.integers(0, 999), st.floats(0.2, 0.95), st.booleans())
def test_a_level_thresholds_p(seed, level, masked):
    graph, result = cut_random_grid(seed, masked=masked)
    expected = flood_labels(graph, 1 - p_of(result) <= np.float32(level))
    np.testing.assert_array_equal(result.cut(level=level).labels, expected)


@given(st.integers(0, 999), st.sampled_from([1, 4, 15]), st.booleans())
def test_cuts_nest_around_the_result(seed, min_size, masked):
    _, result = cut_random_grid(seed, min_size, masked)
    cuts = [result.cut(level=level).labels for level in (0, 0.3, 0.5, 0.7, 1)]
    np.testing.assert_array_equal(cuts[2], result.labels)
    assert all(map(is_nested, cuts, cuts[1:]))
    assert all(map(in_scan_order, cuts))


@given(st.integers(0, 999), st.integers(2, 30), st.booleans())
def test_only_islands_stay_below_min_size(seed, min_size, masked):
    graph, result = cut_random_grid(seed, min_size, masked)
    assert is_nested(cut_random_grid(seed, 1, masked)[1].labels, result.labels)
    labels = result.labels.ravel()
    first, second, _ = graph.edges()
    touching = labels[np.r_[first, second]][np.tile(labels[first] != labels[second], 2)]
    assert (np.bincount(labels)[touching] >= min_size).all()


@given(st.integers(1, 12 * 17), st.sampled_from([1, 10]))
def test_the_count_is_exact(count, min_size):
    assert cut_random_grid(0, min_size)[1].cut(n_segments=count).n_segments == count


def test_an_impossible_count_gives_the_range():
    with pytest.raises(ValueError, match=r"from 1 .* to 204"):
        cut_random_grid(0)[1].cut(n_segments=205)


def test_boundaries_mark_the_weak_edge():
    right = np.full((6, 7), 5.0)
    right[:, 3] = -5
    boundaries = tc.typical_cut(tc.Graph.from_grid([np.full((5, 8), 5.0), right])).boundaries
    np.testing.assert_allclose(boundaries, np.tile(np.arange(8) == 3, (6, 1)), atol=0.01)


def test_a_result_can_cross_processes():
    _, result = cut_random_grid(0)
    copy = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(copy.cut(level=0.7).labels, result.cut(level=0.7).labels)


def test_a_notebook_gets_a_picture():
    assert cut_random_grid(0)[1]._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("method", ["typical", "gbp", "recursive"])
def test_painting_on_the_labels_does_not_change_later_cuts(method):
    image = np.random.default_rng(0).integers(0, 256, (4, 4), np.uint8).repeat(8, 0).repeat(8, 1)
    result = tc.segment(image, method=method, n_segments=4)
    before = result.cut(n_segments=2).labels
    result.labels[:] = 0
    assert np.array_equal(result.cut(n_segments=2).labels, before)


@pytest.mark.parametrize("method", ["normalized", "minimum"])
def test_a_cut_without_probabilities_shows_its_outline_as_boundaries(method):
    image = np.tile(np.arange(8) >= 3, (6, 1))
    result = tc.segment(image, method=method)
    assert np.array_equal(result.labels, image + 1)
    assert result.correlations is None
    assert np.array_equal(result.boundaries, np.tile(np.arange(8) == 2, (6, 1)))
