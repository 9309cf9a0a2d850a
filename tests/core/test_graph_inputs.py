"""Graphs from matrices and offsets, and the labelling of them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import flood_labels
from scipy import sparse

import typicalcut as tc
from typicalcut.core import partition

STEPS = [(0, 0, 1), (0, -1, 0), (1, 0, 0), (0, 1, -2), (-2, 0, 1), (0, 0, -3), (1, -4, 0)]


def symmetric(size, seed=0):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.normal(size=(size, size)) * (rng.random((size, size)) < 0.4), 1)
    return upper + upper.T


@pytest.mark.parametrize(
    "kind", [np.array, sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_matrix]
)
def test_a_matrix_comes_back_without_its_diagonal(kind):
    dense = symmetric(12)
    matrix = kind(dense + np.eye(12))
    graph = tc.Graph.from_sparse(matrix, shape=(3, 4))
    assert graph.shape == (3, 4)
    assert graph.n_edges == np.count_nonzero(dense) // 2
    assert np.array_equal(graph.to_sparse().toarray(), dense)
    assert np.array_equal(sparse.csr_array(matrix).toarray(), dense + np.eye(12))


def test_repeated_entries_add_and_stored_zeros_are_not_edges():
    matrix = sparse.coo_array(([1, 2, 3, 0, 0], ([0, 0, 1, 1, 2], [1, 1, 0, 2, 1])), shape=(3, 3))
    assert [part.tolist() for part in tc.Graph.from_sparse(matrix).edges()] == [[0], [1], [3]]


@pytest.mark.parametrize(
    ("matrix", "shape", "cause"),
    [
        (np.ones((2, 3)), None, "square"),
        (np.ones(4), None, "square"),
        (np.ones((0, 0)), None, "empty"),
        (sparse.csr_array([[0, 1], [0, 0]]), None, "symmetric"),
        ([[0, 1e-9, 1], [2e-9, 0, 0], [1, 0, 0]], None, "symmetric"),
        ([[0, np.nan], [np.nan, 0]], None, "finite"),
        (sparse.csr_array([[0, np.inf], [np.inf, 0]]), None, "finite"),
        (sparse.csr_array([[0, 1j], [1j, 0]]), None, "real"),
        (np.ones((4, 4)), (3, 2), "hold 4 nodes"),
    ],
)
def test_a_bad_matrix_names_the_cause(matrix, shape, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        tc.Graph.from_sparse(matrix, shape=shape)


@st.composite
def offset_inputs(draw):
    shape = draw(st.tuples(*[st.integers(1, 5)] * 3))
    offsets = draw(st.lists(st.sampled_from(STEPS), min_size=1, max_size=5, unique=True))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    mask = rng.random(shape) < 0.8 if draw(st.booleans()) else None
    return rng.uniform(0.01, 0.99, (len(offsets), *shape)), offsets, mask


@given(offset_inputs())
def test_offsets_join_each_node_to_its_partner(inputs):
    values, offsets, mask = inputs
    shape, expected = values.shape[1:], []
    for channel, *here in np.ndindex(values.shape):
        there = np.add(here, offsets[channel])
        inside = (there >= 0).all() and (there < shape).all()
        if inside and (mask is None or (mask[*here] and mask[*there])):
            ends = [np.ravel_multi_index(tuple(node), shape) for node in (here, there)]
            expected.append([*ends, values[channel, *here]])
    first, second, p = np.reshape(expected, (-1, 3)).T
    odds = np.log(p / (1 - p))
    for meaning, weights in [("weight", p), ("same", odds), ("boundary", -odds)]:
        graph = tc.Graph.from_offsets(values, offsets, meaning=meaning, mask=mask)
        np.testing.assert_allclose(graph.edges(), [first, second, weights], atol=1.5e-4)
        assert graph.repulsion == pytest.approx(-weights.min(initial=0), abs=1.5e-4)


def test_certainties_stay_finite_and_entries_without_a_partner_are_ignored():
    values = np.array([[[0, 1, 0.5, np.nan]]])
    weights = tc.Graph.from_offsets(values, [(0, 1)], meaning="same").edges().weights
    np.testing.assert_allclose(weights, [-9.21, 9.21, 0], atol=1e-3)
    assert np.array_equal(values, [[[0, 1, 0.5, np.nan]]], equal_nan=True)


@pytest.mark.parametrize(
    ("value", "offsets", "meaning", "cause"),
    [
        (0.5, [(0, 1), (1, 0)], "affinity", "meaning must be"),
        (255, [(0, 1), (1, 0)], "same", "probabilities from 0 to 1"),
        (-1, [(0, 1), (1, 0)], "boundary", "probabilities from 0 to 1"),
        (np.nan, [(0, 1), (1, 0)], "same", "finite"),
        (np.inf, [(0, 1), (1, 0)], "weight", "finite"),
        (0.5, [(0, 1)], "same", "need 2 offsets"),
        (0.5, [(0, 0, 1), (0, 1, 0)], "same", "of 2 numbers"),
        (0.5, [(0, 1), (0, 0)], "same", "itself"),
        (0.5, [(0, 1), (0, -1)], "same", "same edges"),
        (0.5, [(0, 1), (0.5, 0)], "same", "whole number"),
    ],
)
def test_bad_offsets_name_the_cause(value, offsets, meaning, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        tc.Graph.from_offsets(np.full((2, 3, 3), value), offsets, meaning=meaning)


def test_the_meaning_must_be_given():
    with pytest.raises(TypeError, match="meaning"):
        tc.Graph.from_offsets(np.ones((1, 3, 3)), [(0, 1)])


@given(offset_inputs(), st.sampled_from(["stored", "on demand", "listed"]))
def test_components_and_crossing_edges_on_every_kind_of_graph(inputs, kind):
    values, offsets, mask = inputs
    meaning = "same" if kind == "on demand" else "weight"
    graph = tc.Graph.from_offsets(values, offsets, meaning=meaning, mask=mask)
    if kind == "listed":
        graph = tc.Graph.from_sparse(graph.to_sparse())
    first, second, weights = graph.edges()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(partition, "_SLAB_NODES", 8)
        labels, count = partition.components(graph, 0.7)
        found = partition.crossing_edges(graph, labels)
    assert np.array_equal(labels, flood_labels(graph, weights >= 0.7).ravel())
    assert count == labels.max()
    crossing = (labels[first] != labels[second]) & (weights > 0)
    expected = labels[first][crossing], labels[second][crossing], weights[crossing]
    assert sorted(zip(*found, strict=True)) == sorted(zip(*expected, strict=True))
