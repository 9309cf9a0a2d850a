import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import in_scan_order, random_grid
from scipy import sparse

import typicalcut as tc
from typicalcut.cuts import minimum


def lightest_by_enumeration(graph):
    first, second, weights = graph.edges()
    sides = np.array(list(itertools.product([0, 1], repeat=graph.n_nodes)))[1:-1]
    return ((sides[:, first] != sides[:, second]) @ weights).min()


@given(st.integers(2, 11), st.floats(0.2, 1), st.booleans(), st.integers(0, 999))
def test_no_cut_is_lighter(size, density, with_ties, seed):
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 3, (size, size)) if with_ties else rng.lognormal(0, 2, (size, size))
    upper = np.triu(weights * (rng.random((size, size)) < density), 1)
    graph = tc.Graph.from_sparse(upper + upper.T)
    result = tc.minimum_cut(graph)
    assert result.n_segments == 2 and in_scan_order(result.labels)
    assert graph.cut_value(result.labels) == pytest.approx(lightest_by_enumeration(graph))


def lightest_by_stoer_wagner(matrix):
    lightest = np.inf
    while len(matrix) > 1:
        order = [0]
        while len(order) < len(matrix):
            attached = matrix[order].sum(axis=0)
            attached[order] = -1
            order.append(attached.argmax())
        lightest = min(lightest, attached.max())
        merge = np.eye(len(matrix))
        merge[order[-2], order[-1]] = 1
        merge = np.delete(merge, order[-1], axis=0)
        matrix = merge @ matrix @ merge.T * (1 - np.eye(len(merge)))
    return lightest


@pytest.mark.parametrize("stalled", [0, minimum._STALLED], ids=["flows", "default"])
@pytest.mark.parametrize("orders", [0, 1, 30])
def test_cuts_between_clusters_match_stoer_wagner(stalled, orders, monkeypatch):
    monkeypatch.setattr(minimum, "_STALLED", stalled)
    rng = np.random.default_rng(orders)
    for _ in range(15):
        clusters = rng.integers(4, size=36)
        same, links = clusters[:, None] == clusters, 10 ** rng.uniform(-orders, 0, (4, 4))
        present = rng.random(same.shape) < np.where(same, 0.9, 0.04)
        upper = np.triu(present * np.where(same, 1, links[clusters][:, clusters]), 1)
        graph = tc.Graph.from_sparse(upper + upper.T)
        expected = pytest.approx(lightest_by_stoer_wagner(upper + upper.T), rel=1e-9, abs=0)
        assert graph.cut_value(tc.minimum_cut(graph).labels) == expected


def test_large_graphs_of_equal_weights_are_cut():
    blank = tc.color_affinity(np.zeros((300, 300), np.uint8))
    assert blank.cut_value(tc.minimum_cut(blank).labels) == 2
    ring = sparse.eye_array(100, k=1) + sparse.eye_array(100, k=99)
    torus = sparse.kronsum(ring + ring.T, ring + ring.T)
    three_links = sparse.diags_array(1.0 * np.isin(np.arange(10_000), [5, 777, 4321]))
    pair = tc.Graph.from_sparse(sparse.block_array([[torus, three_links], [three_links, torus]]))
    assert np.array_equal(tc.minimum_cut(pair).labels, np.repeat([1, 2], 10_000))


def test_a_thin_neck_is_found_where_nothing_contracts():
    matrix = np.kron(np.eye(2), np.ones((8, 8)))
    matrix[[0, 1, 8, 9], [8, 9, 0, 1]] = 1
    assert tc.minimum_cut(tc.Graph.from_sparse(matrix)).labels.tolist() == [1] * 8 + [2] * 8


def test_it_prefers_an_odd_pixel_to_an_edge_and_the_normalized_cut_does_not():
    image = np.zeros((200, 300), np.uint8)
    image[:, 150:] = 60
    image[50, 50] = 255
    graph = tc.color_affinity(image)
    assert np.argwhere(tc.minimum_cut(graph).labels == 2).tolist() == [[50, 50]]
    assert (tc.normalized_cut(graph).labels == 1 + (np.arange(300) >= 150)).all()


def test_masked_nodes_are_not_a_free_cut():
    mask = np.ones((3, 4, 5), bool)
    mask[0, 0] = False
    graph = random_grid(mask.shape, low=0.5, mask=mask)
    result = pickle.loads(pickle.dumps(tc.minimum_cut(graph)))
    assert np.array_equal(result.labels > 0, mask) and result.labels.dtype == np.int32
    assert graph.cut_value(result.labels) > 0
    assert result.ncut is None and result.eigenvalues is None


def test_a_graph_in_pieces_is_cut_for_nothing():
    mask = np.ones((500, 9), bool)
    mask[:, [1, 7]] = False
    labels = tc.minimum_cut(random_grid(mask.shape, low=1, mask=mask)).labels
    assert (labels == [1, 0, 2, 2, 2, 2, 2, 0, 1]).all()


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (random_grid((3, 3), low=-1), "negative"),
        (tc.Graph.from_sparse(np.zeros((1, 1))), "at least 2"),
    ],
)
def test_refusals_name_the_cause(graph, message):
    with pytest.raises(ValueError, match=message):
        tc.minimum_cut(graph)
