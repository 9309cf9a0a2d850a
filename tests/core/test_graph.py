import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import typicalcut as tc

DOWN, RIGHT = np.array([[1.0, 2, 3]]), np.array([[4.0, 5], [6, 7]])


def test_grid_round_trips():
    graph = tc.Graph.from_grid([DOWN, RIGHT])
    assert (graph.shape, graph.n_nodes, graph.n_edges) == ((2, 3), 6, 7)
    np.testing.assert_array_equal(graph.to_grid()[0], DOWN)
    np.testing.assert_array_equal(graph.to_grid()[1], RIGHT)
    matrix = graph.to_sparse().toarray()
    assert (matrix[1, 4], matrix[4, 1], matrix[4, 5], matrix[2, 3]) == (2, 2, 7, 0)


def test_a_mask_removes_edges_and_hides_nan():
    down = DOWN.copy()
    down[0, 0] = np.nan
    graph = tc.Graph.from_grid([down, RIGHT], mask=[[0, 1, 1], [1, 1, 1]])
    assert sorted(graph.edges().weights) == [2, 3, 5, 6, 7]
    assert np.isnan(down[0, 0])


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([RIGHT, DOWN], "one shorter"),
        ([DOWN], "two 2D or three 3D"),
        ([DOWN * np.inf, RIGHT], "finite"),
    ],
)
def test_bad_grids_name_the_cause(weights, cause):
    with pytest.raises(ValueError, match=cause):
        tc.Graph.from_grid(weights)


def test_an_array_is_not_a_graph():
    with pytest.raises(TypeError, match="color_affinity"):
        tc.typical_cut(np.ones((3, 3)))


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3]), st.booleans())
def test_color_affinity_is_the_papers_formula(height, width, channels, whole):
    image = np.random.default_rng(0).uniform(3, 255, (height, width, channels))
    image = image.astype(np.uint8) if whole else image
    graph = tc.color_affinity(image, epsilon=0.5)
    for axis, weights in enumerate(graph.to_grid()):
        expected = 1 / (0.5 + np.abs(np.diff(image.astype(float), axis=axis)).sum(axis=-1))
        np.testing.assert_allclose(weights, expected, rtol=1e-4)


def test_a_graph_does_not_follow_later_changes_to_its_image():
    image = np.zeros((4, 4), np.uint8)
    graph = tc.color_affinity(image)
    image[1] = 200
    assert (graph.edges().weights == 1).all()


def test_affinities_made_band_by_band_match_stored_ones():
    image = np.random.default_rng(0).integers(0, 12, (700, 300, 3), np.uint8)
    mask = image[..., 0] > 0
    lazy = tc.color_affinity(image, mask=mask)
    stored = tc.Graph.from_grid(lazy.to_grid(), mask=mask)
    a, b = (tc.typical_cut(graph, temperature=0.07, max_iterations=10) for graph in (lazy, stored))
    np.testing.assert_array_equal(a.correlations.edges().weights, b.correlations.edges().weights)


def test_an_infinite_label_is_refused():
    with pytest.raises(ValueError, match="whole numbers"):
        tc.color_affinity(np.zeros((2, 2))).cut_value([[0, 0], [1, np.inf]])


def test_values_hidden_by_a_masked_array_are_never_used(tmp_path):
    plain = np.array([[1, 1], [2, 9]])
    hidden = np.ma.masked_equal(plain, 9)
    for use in (
        lambda: tc.metrics.compare(plain, hidden),
        lambda: tc.write_labels(tmp_path / "labels.png", hidden),
        lambda: tc.color_affinity(plain, mask=hidden),
        lambda: tc.color_affinity(plain).cut_value(hidden),
        lambda: tc.Graph.from_grid([hidden[1:], plain[:, 1:]]),
    ):
        with pytest.raises(ValueError, match="is a masked array"):
            use()


def test_an_offset_beyond_the_grid_gives_no_edges():
    graph = tc.Graph.from_offsets(np.ones((2, 4, 4)), [(0, 1), (2**30, 0)], meaning="same")
    assert tc.typical_cut(graph).n_segments == 4


@pytest.mark.parametrize("shape", [(), 1, (1, 1, 1, 1)])
def test_a_matrix_is_laid_out_on_one_to_three_axes(shape):
    with pytest.raises(ValueError, match="shape must"):
        tc.Graph.from_sparse(np.ones((1, 1)), shape=shape)
