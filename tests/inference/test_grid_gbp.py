import re

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import enumerated_correlations, flood_labels, matrix_gbp, p_of, random_grid

import typicalcut as tc
from typicalcut.inference import grid_gbp, plaquettes, rules

shapes = st.tuples(st.integers(1, 7), st.integers(1, 40))
seeds = st.integers(0, 2**16)


@pytest.mark.parametrize("q", [2, 3, 4, 6, 50])
def test_series_rule_is_the_papers_message(q):
    a, b, c = np.random.default_rng(q).uniform(0, 3, 3)
    equal = 1 + (q - 1) * (a * b + c * b + a * c + (q - 2) * a * b * c)
    unequal = a + b + (q - 2) * a * b + c * (1 + (q - 2) * (a + b) + ((q - 2) ** 2 + q - 1) * a * b)
    series = rules.series.py_func
    assert series(series(a, b, q), c, q) == pytest.approx(unequal / equal, rel=1e-12)


@pytest.mark.parametrize(("shape", "q"), [((2, 7), 2), ((2, 5), 3), ((3, 2), 6), ((1, 6), 4)])
@pytest.mark.parametrize(("low", "high"), [(0, 3), (-3, 3), (-9, 9)])
def test_ladders_are_exact(shape, q, low, high):
    graph = random_grid(shape, low, high)
    result = tc.typical_cut(graph, temperature=1, q=q)
    assert result.converged
    np.testing.assert_allclose(p_of(result), enumerated_correlations(graph, 1, q), atol=2e-5)


def test_three_by_three_is_close_to_enumeration():
    graph = random_grid((3, 3))
    result = tc.typical_cut(graph, temperature=1, q=3)
    np.testing.assert_allclose(p_of(result), enumerated_correlations(graph, 1, 3), atol=2e-3)


@given(shapes, seeds, st.sampled_from([2, 3, 6]), st.sampled_from([0, -1]), st.booleans())
def test_each_sweep_follows_the_papers_matrix_updates(shape, seed, q, low, masked):
    mask = np.random.default_rng(seed).random(shape) < 0.85 if masked else None
    graph = random_grid(shape, low, 2, seed, mask)
    sweeps = 1 + seed % 10
    result = tc.typical_cut(graph, temperature=0.8, q=q, max_iterations=sweeps)
    np.testing.assert_allclose(p_of(result), matrix_gbp(graph, 0.8, q, sweeps), atol=2e-4)
    np.testing.assert_array_equal(result.labels, flood_labels(graph, p_of(result) >= 0.5))


def test_converged_result_is_the_papers_fixed_point():
    graph = random_grid((7, 35), 0, 2.4)
    result = tc.typical_cut(graph, temperature=1)
    assert result.converged
    np.testing.assert_allclose(p_of(result), matrix_gbp(graph, 1, 6, 150), atol=1e-3)


def test_skipping_settled_blocks_changes_little(monkeypatch):
    graph = random_grid((40, 2100), 0, 2.3)
    skipping = tc.typical_cut(graph, max_iterations=40)
    monkeypatch.setattr(grid_gbp, "TOLERANCE", -1.0)
    np.testing.assert_allclose(
        p_of(skipping), p_of(tc.typical_cut(graph, max_iterations=40)), atol=5e-3
    )


def test_iterations_count_the_sweeps_needed():
    graph = random_grid((30, 30), 0, 2.4)
    needed = tc.typical_cut(graph).iterations
    enough = tc.typical_cut(graph, max_iterations=needed)
    short = tc.typical_cut(graph, max_iterations=needed - 1)
    assert (enough.converged, enough.iterations) == (True, needed)
    assert (short.converged, short.iterations) == (False, needed - 1)


@pytest.mark.parametrize("max_iterations", [10, 37, None])
@pytest.mark.parametrize("shape", [(1100, 70), (300, 400)])
def test_threads_do_not_change_a_bit(shape, max_iterations):
    graph = random_grid(shape, -0.3, 2.9)
    one, *more = (
        tc.typical_cut(graph, max_iterations=max_iterations, workers=n) for n in (1, 2, 5)
    )
    for other in more:
        np.testing.assert_array_equal(p_of(other), p_of(one))
        assert (other.iterations, other.converged) == (one.iterations, one.converged)


def test_damping_settles_a_frustrated_grid():
    assert tc.typical_cut(random_grid((60, 60), -10, 30)).converged


@given(seeds, st.sampled_from([2, 6, 10**6]), st.sampled_from([1e-300, 1e-3, 1.0, 1e300]))
def test_extreme_weights_keep_p_a_probability(seed, q, temperature):
    graph = random_grid((9, 19))
    values = np.random.default_rng(seed).choice([0, 1e30, -1e30, 1e-30, 1], graph.n_edges)
    graph = graph.with_weights(values.astype(np.float32 if seed % 2 else np.float64))
    p = p_of(tc.typical_cut(graph, temperature=temperature, q=q, max_iterations=50))
    assert ((p >= 0) & (p <= 1)).all()


def test_two_states_never_cut_attractive_edges():
    graph = random_grid((40, 40), 0, 1e-6)
    assert tc.typical_cut(graph, q=2).n_segments == 1


def test_the_appendix_square_is_found():
    square = np.zeros((40, 40), bool)
    square[15:25, 15:25] = True
    weights = [np.where(np.diff(square, axis=axis), 0.25, 1.0) for axis in (0, 1)]
    result = tc.typical_cut(tc.Graph.from_grid(weights), temperature=0.72, min_size=10)
    assert result.n_segments == 2
    assert ((result.labels == 2) != square).sum() <= 12


def test_the_sweep_uses_vector_instructions():
    tc.typical_cut(random_grid((4, 4)))
    # Cached code has no text.
    fresh = numba.njit(plaquettes.run_turns.py_func, error_model="numpy")
    fresh.compile(plaquettes.run_turns.signatures[0])
    assembly = fresh.inspect_asm(fresh.signatures[0])
    assert re.search(r"divps|fdiv\S*\s+v\d+", assembly)
    assert "divss" not in assembly


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"temperature": 0}, ValueError, "temperature must be positive"),
        ({"temperature": np.nan}, ValueError, "temperature must be positive"),
        ({"q": 1}, ValueError, "q must be at least 2"),
        ({"q": 2.5}, TypeError, "q must be a whole number"),
        ({"max_iterations": 0}, ValueError, "max_iterations"),
        ({"workers": 0}, ValueError, "workers"),
        ({"method": "magic"}, ValueError, "method"),
    ],
)
def test_bad_options_name_the_cause(options, error, cause):
    with pytest.raises(error, match=cause):
        tc.typical_cut(random_grid((3, 3)), **options)
