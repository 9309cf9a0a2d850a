"""Exact sums, the sampler, GBP on any graph, and regions."""

import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import enumerated_correlations, flood_labels, in_scan_order, p_of, random_grid
from scipy import sparse

import typicalcut as tc
from typicalcut.core import partition
from typicalcut.inference.cycles import cycle_correlations, list_triangles
from typicalcut.inference.general_gbp import _short_cycles
from typicalcut.inference.rules import series

METHODS = ["exact", "mcmc", "gbp", "regions"]
OFFSETS = [(-1, 0, 0), (0, -1, 0), (0, 0, -1), (-3, 0, 0), (0, -3, 0), (0, 0, -3)]
seeds = st.integers(0, 999)


def random_graph(size, density=0.5, low=-1.0, high=1.0, seed=0):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(low, high, (size, size)) * (rng.random((size, size)) < density)
    return tc.Graph.from_sparse(np.triu(weights, 1) + np.triu(weights, 1).T)


def noisy_cells(side, cells, mask=None):
    rng = np.random.default_rng(0)
    voxels = np.moveaxis(np.indices((side,) * 3), 0, -1)[..., None, :]
    truth = np.square(voxels - rng.uniform(0, side, (cells, 3))).sum(axis=-1).argmin(axis=-1)
    agree = np.array([truth == np.roll(truth, np.negative(step), (0, 1, 2)) for step in OFFSETS])
    same = 1 / (1 + np.exp(-rng.normal(np.where(agree, 2.5, -2.5), 1.5)))
    return tc.Graph.from_offsets(same, OFFSETS, meaning="same", mask=mask), truth


def purity(labels, truth):
    """The share of nodes that lie in their segment's commonest true cell."""
    overlaps = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(overlaps, (labels, truth), 1)
    return overlaps.max(axis=1).sum() / truth.size


@given(st.integers(1, 6), st.integers(2, 6), st.sampled_from([0.001, 0.3, 2]), seeds)
def test_exact_matches_enumeration(size, q, temperature, seed):
    graph = random_graph(size, 0.7, seed=seed)
    result = tc.typical_cut(graph, temperature=temperature, q=q, method="exact")
    expected = enumerated_correlations(graph, temperature, q)
    np.testing.assert_allclose(p_of(result), expected, atol=1e-6)


def test_exact_refuses_large_graphs_but_does_not_count_masked_nodes():
    with pytest.raises(ValueError, match="up to 18 nodes"):
        tc.typical_cut(random_grid((4, 5)), method="exact")
    mask = np.zeros((9, 9), bool)
    mask[3:5, 2:6] = True
    ladder = random_grid((9, 9), mask=mask)
    exact, gbp = (tc.typical_cut(ladder, method=method) for method in ("exact", "gbp"))
    np.testing.assert_allclose(p_of(exact), p_of(gbp), atol=1e-4)


@pytest.mark.parametrize(
    ("low", "high", "q", "temperature"),
    [(0, 1, 6, 0.7), (0, 1, 3, 0.05), (-1, 1, 6, 0.3), (-1, 1, 2, 0.02), (-1, 0, 3, 0.1)],
)
def test_the_sampler_matches_exact(low, high, q, temperature):
    graph = random_graph(10, 0.6, low, high)
    sampled, exact = (
        tc.typical_cut(graph, temperature=temperature, q=q, method=method)
        for method in ("mcmc", "exact")
    )
    assert sampled.converged
    np.testing.assert_allclose(p_of(sampled), p_of(exact), atol=0.02)


@pytest.mark.parametrize("low", [0, -1])
def test_the_sampler_depends_only_on_its_seed(low):
    graph = random_grid((4, 4, 4), low=low)

    def run(**options):
        return p_of(tc.typical_cut(graph, method="mcmc", max_iterations=100, **options))

    assert np.array_equal(run(workers=1), run(workers=3))
    assert np.array_equal(run(rng=5), run(rng=np.random.default_rng(5)))
    assert not np.array_equal(run(), run(rng=5))


def test_chains_that_stay_apart_have_not_converged():
    complete = tc.Graph.from_sparse(np.ones((60, 60)))
    result = tc.typical_cut(complete, temperature=9.5, q=20, max_iterations=400)
    assert (result.converged, result.iterations) == (False, 400)


def test_a_good_default_run_counts_as_converged():
    weights = np.random.default_rng(0).uniform(0, 3, 10_000)
    path = sparse.diags_array([weights, weights], offsets=[1, -1])
    result = tc.typical_cut(tc.Graph.from_sparse(path))
    assert result.method == "mcmc" and result.converged
    assert np.abs(p_of(result) - 1 / (1 + 5 * np.exp(-weights))).mean() < 0.01


def test_regions_agree_with_the_sampler_through_the_transition():
    graph = random_grid((12, 12, 12), low=-0.3)
    for temperature in (0.7, 0.95, 1.4):
        regions = tc.typical_cut(graph, temperature=temperature, method="regions")
        sampled = tc.typical_cut(graph, temperature=temperature, max_iterations=400)
        assert np.abs(p_of(regions) - p_of(sampled)).mean() < 0.05


@given(st.integers(1, 12), st.floats(0, 1), seeds)
def test_every_triangle_is_listed_once(size, density, seed):
    first, second, _ = random_graph(size, density, seed=seed).edges()
    numbers = {pair: edge for edge, pair in enumerate(zip(first, second, strict=True))}
    corners = itertools.combinations(range(size), 3)
    sides = [[numbers.get(pair) for pair in itertools.combinations(trio, 2)] for trio in corners]
    expected = sorted(sorted(edges) for edges in sides if None not in edges)
    assert sorted(np.sort(list_triangles(size, second, first)).tolist()) == expected


@pytest.mark.parametrize("strength", [1.0, 0.5, 0.6875, 0.0625])
@pytest.mark.parametrize("graph", [random_graph(16, 0.8), random_grid((4, 5, 5), low=-1)])
def test_sweeps_over_cycles_follow_the_rules(graph, strength):
    first, second, weights = graph.edges()
    cycles = max(_short_cycles(graph.n_nodes, first, second), key=len)
    g = np.exp(-weights)
    totals, messages = g, np.ones(cycles.shape)
    for _ in range(3):
        others, messages = totals[cycles] / messages, 0
        for turn in range(1, cycles.shape[1]):
            messages = series.py_func(messages, np.roll(others, turn, axis=1), 6)
        totals, messages = g.copy(), messages**strength
        np.multiply.at(totals, cycles, messages)
    found = cycle_correlations(g, cycles, 6.0, strength, 3)
    np.testing.assert_allclose(found, 1 / (1 + 5 * totals), atol=1e-5)


def test_gbp_on_a_list_of_edges_matches_gbp_on_the_grid():
    grid = random_grid((7, 9), low=-0.5, high=1.5)
    listed = tc.typical_cut(tc.Graph.from_sparse(grid.to_sparse()), method="gbp")
    assert listed.converged
    difference = listed.correlations.to_sparse() - tc.typical_cut(grid).correlations.to_sparse()
    assert abs(difference).max() < 1e-3


def test_gbp_is_close_on_a_hot_volume():
    graph = random_grid((2, 2, 3), low=-1)
    gbp, exact = (tc.typical_cut(graph, temperature=2, method=way) for way in ("gbp", "exact"))
    np.testing.assert_allclose(p_of(gbp), p_of(exact), atol=0.01)


def test_the_default_method_suits_the_graph():
    def method(offsets, shape, weight):
        graph = tc.Graph.from_offsets(
            np.full((len(offsets), *shape), weight), offsets, meaning="weight"
        )
        return tc.typical_cut(graph, max_iterations=2).method

    assert method([(1, 0), (0, 1)], (50, 50), -1) == "gbp"
    assert method([(1, 0), (0, 2)], (50, 50), 1) == "mcmc"
    assert method([(1, 0), (0, 2)], (50, 50), -1) == "regions"
    assert method([(1, 0), (0, 2)], (600, 600), 1) == "regions"
    assert method(OFFSETS, (2, 2, 4), -1) == "exact"
    assert method(OFFSETS, (5, 5, 5), -1) == "regions"
    assert method(OFFSETS, (9, 9, 9), -1) == "regions"
    assert method(OFFSETS[:3], (9, 9, 9), -1) == "regions"
    assert method(OFFSETS[:3], (9, 9, 9), 1) == "mcmc"
    assert method([(1, 0), (0, 2)], (11, 11), -1) == "mcmc"
    assert method([(1, 0), (0, 1), (1, 1)], (40, 40), -1) == "mcmc"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("temperature", [1e-300, 0.5, 1e300])
def test_every_method_gives_the_components_of_its_correlations(method, temperature):
    rng = np.random.default_rng(0)
    mask = np.arange(12).reshape(2, 2, 3) != 4
    offsets = [(0, 0, -1), (1, 0, 0), (0, 1, 1), (0, 0, 7)]
    values = rng.random((4, 2, 2, 3))
    graphs = [
        tc.Graph.from_offsets(values, offsets, meaning="same", mask=mask),
        tc.Graph.from_offsets(values, offsets, meaning="same", mask=mask & False),
        random_graph(9, 0.3),
        random_graph(3, 0),
    ]
    for graph in graphs:
        result = tc.typical_cut(graph, temperature=temperature, method=method, max_iterations=30)
        result = pickle.loads(pickle.dumps(result))
        p = p_of(result)
        assert result.method == method
        assert len(p) == graph.n_edges and ((p >= 0) & (p <= 1)).all()
        assert np.array_equal(result.labels, flood_labels(graph, p >= 0.5))
        assert np.array_equal(result.cut(level=0.5).labels, result.labels)
        assert result.boundaries.shape == graph.shape


def test_regions_keep_more_touching_cells_apart_than_there_are_states():
    graph, truth = noisy_cells(40, 40)
    result = tc.typical_cut(graph, q=3, workers=1)
    assert result.method == "regions" and result.converged and in_scan_order(result.labels)
    assert min(purity(result.labels, truth), purity(truth, result.labels)) > 0.995
    assert np.array_equal(tc.typical_cut(graph, q=3, workers=3).labels, result.labels)
    listed = tc.typical_cut(tc.Graph.from_sparse(graph.to_sparse(), shape=truth.shape))
    assert min(purity(listed.labels, truth), purity(truth, listed.labels)) > 0.98


def test_correlations_on_demand_do_not_depend_on_the_slab(monkeypatch):
    mask = np.random.default_rng(0).random((16,) * 3) < 0.9
    monkeypatch.setattr(partition, "_SLAB_NODES", 512)
    result = tc.typical_cut(noisy_cells(16, 4, mask)[0], min_size=1)
    graph = result.correlations
    assert np.array_equal(graph.planes(5, 7), graph.planes()[:, 5:7])
    assert np.array_equal(result.labels, flood_labels(graph, p_of(result) >= 0.5))


@pytest.mark.parametrize("inside", [1.5, 2.5])
@pytest.mark.parametrize("side", [12, 36])
def test_a_cube_comes_out_whole(side, inside):
    cube = np.pad(np.ones((side // 2,) * 3, int), side // 4)
    graph = tc.Graph.from_grid([np.where(np.diff(cube, axis=k), -0.25, inside) for k in range(3)])
    assert np.array_equal(tc.typical_cut(graph, max_iterations=200).labels, cube + 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"method": "bp"}, "method must be"), ({"rng": None}, "rng"), ({"rng": -1}, "rng")],
)
def test_bad_options_name_the_cause(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        tc.typical_cut(random_graph(4), **options)
