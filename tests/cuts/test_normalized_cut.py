import pickle
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import in_scan_order, is_nested, random_grid
from scipy import sparse
from scipy.spatial import KDTree
from threadpoolctl import threadpool_info, threadpool_limits

import typicalcut as tc
from typicalcut.cuts.spectral import lobpcg

METHODS = ["k-way", "recursive"]
PHOTO = tc.read_image(str(files("typicalcut") / "data" / "coffee.jpg"))


def dense_ncut(matrix, labels):
    groups = [labels == label for label in np.unique(labels)]
    return sum(matrix[a][:, ~a].sum() / matrix[a].sum() for a in groups if matrix[a].any())


def dense_eigenpairs(graph):
    matrix = graph.to_sparse().toarray().astype(float)
    roots = np.sqrt(matrix.sum(axis=1))
    values, vectors = np.linalg.eigh(np.eye(len(roots)) - matrix / np.outer(roots, roots))
    return values, vectors.T / roots, matrix


def from_pairs(first, second, weights):
    size = max(first.max(), second.max()) + 1
    matrix = sparse.csr_array((weights, (first, second)), shape=(size, size))
    return tc.Graph.from_sparse(matrix + matrix.T)


def neighbours(points):
    others = KDTree(points).query(points, 9)[1][:, 1:].ravel()
    return from_pairs(np.arange(len(points)).repeat(8), others, np.ones(len(others)))


def six_blocks(link):
    down, right = np.ones((29, 24)), np.ones((30, 23))
    down[9::10] = right[:, 11] = link
    return tc.Graph.from_grid([down, right])


def spread_weights(orders):
    graph = random_grid((25, 24))
    return graph.with_weights(10 ** (-orders / 2 * graph.edges().weights))


RNG = np.random.default_rng(0)
BLOCKS = 1 + 2 * (np.arange(30)[:, None] // 10) + np.arange(24) // 12
GRAPHS = {
    "photo": tc.color_affinity(PHOTO[::16, ::16]),
    "radius": tc.shi_malik_affinity(PHOTO[100:125, 200:230], radius=3, sigma_color=60),
    "blank": tc.color_affinity(np.zeros((24, 24), np.uint8)),
    "volume": random_grid((8, 9, 10)),
    "tiny": random_grid((6, 7)),
    "weak links": six_blocks(1e-30),
    "8 orders": spread_weights(8),
    "20 orders": spread_weights(20),
    "points": neighbours(RNG.normal(size=(700, 2))),
    "points in 20D": neighbours(RNG.normal(size=(700, 20))),
    "star": from_pairs(np.zeros(500, int), np.arange(1, 501), RNG.uniform(0.1, 1, 500)),
    "path": from_pairs(np.arange(600), np.arange(1, 601), np.ones(600)),
    "two pieces": tc.Graph.from_sparse(
        sparse.block_diag([random_grid(shape).to_sparse() for shape in [(9, 9), (20, 25)]])
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_eigenpairs_are_those_of_a_dense_solver(name):
    graph = GRAPHS[name]
    values, _, matrix = dense_eigenpairs(graph)
    degrees = matrix.sum(axis=1)
    for count in (2, 7, 15, 20):
        result = tc.normalized_cut(graph, n_segments=count)
        assert result.converged and result.n_segments == count
        assert result.eigenvectors.shape == (count, *graph.shape)
        allowed = max(0.01 * values[count - 1], 1e-9)
        np.testing.assert_allclose(result.eigenvalues, values[:count], rtol=0, atol=allowed)
        y = result.eigenvectors.reshape(count, -1).astype(float)
        y /= np.sqrt(y**2 @ degrees)[:, None]
        np.testing.assert_allclose(y * degrees @ y.T, np.eye(count), atol=2e-3)
        energies = (y * degrees - y @ matrix) @ y.T
        np.testing.assert_allclose(energies, np.diag(values[:count]), atol=allowed)


@pytest.mark.parametrize("name", ["photo", "tiny", "points"])
def test_two_way_is_the_best_threshold_on_the_second_eigenvector(name):
    _, vectors, matrix = dense_eigenpairs(GRAPHS[name])
    result = tc.normalized_cut(GRAPHS[name])
    y = result.eigenvectors[1].ravel()
    assert abs(np.corrcoef(y, vectors[1])[0, 1]) > 0.999
    assert np.average(y**2, weights=matrix.sum(axis=1)) == pytest.approx(1, abs=1e-4)
    values = [GRAPHS[name].ncut_value(y > threshold) for threshold in np.unique(y)[:-1]]
    assert result.method == "recursive" and result.ncut == pytest.approx(min(values))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("link", [1e-2, 1e-8, 1e-16, 1e-300, 0])
def test_weakly_linked_blocks_are_found(method, link):
    result = tc.normalized_cut(six_blocks(link), n_segments=6, method=method)
    assert np.array_equal(result.labels, BLOCKS) and result.method == method


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**1022])
def test_the_scale_of_the_weights_does_not_matter(scale):
    graph = GRAPHS["volume"]
    expected = tc.normalized_cut(graph, n_segments=4)
    result = tc.normalized_cut(graph.with_weights(graph.edges().weights * scale), n_segments=4)
    assert np.array_equal(result.labels, expected.labels)
    assert result.ncut == pytest.approx(expected.ncut)


def test_a_blank_square_is_halved_along_an_axis():
    assert tc.normalized_cut(GRAPHS["blank"]).ncut == pytest.approx(2 * 24 / (2 * 24 * 23))


@pytest.mark.parametrize(("size", "finds_figure"), [(14, True), (100, False)])
def test_the_papers_appendix_a_large_background_is_split_instead(size, finds_figure):
    figure = np.zeros((size, size), bool)
    figure[2:9, 2:9] = True
    weights = [np.where(np.diff(figure, axis=axis), 0.01, 1) for axis in (0, 1)]
    graph = tc.Graph.from_grid(weights if finds_figure else [np.maximum(w, 0.25) for w in weights])
    result = tc.normalized_cut(graph)
    assert np.array_equal(result.labels == 2, figure) == finds_figure
    assert result.ncut <= graph.ncut_value(figure) * (1 + 1e-12)


@given(
    st.sampled_from([(1, 9), (5, 6), (3, 3, 4), (20, 21)]),
    st.sampled_from([1, 0.9, 0.5, 0]),
    st.floats(0, 1),
    st.sampled_from(METHODS),
    st.integers(0, 999),
)
def test_exactly_the_segments_asked_for_come_back(shape, density, share, method, seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(shape) < 0.9
    graph = random_grid(shape, seed=seed, mask=mask)
    graph = graph.with_weights(graph.edges().weights * (rng.random(graph.n_edges) < density))
    count = max(1, round(share * min(mask.sum(), 36)))
    result = tc.normalized_cut(graph, n_segments=count, method=method)
    assert result.n_segments == count and in_scan_order(result.labels)
    assert result.labels.dtype == np.int32 and np.array_equal(result.labels > 0, mask)
    matrix = graph.to_sparse().toarray()
    assert result.ncut == pytest.approx(dense_ncut(matrix, result.labels.ravel()))
    assert np.isfinite(result.eigenvectors).all() and (np.diff(result.eigenvalues) >= 0).all()


@pytest.mark.parametrize("method", METHODS)
def test_spare_pieces_join_the_nearest_segment(method):
    expected = np.array([1, 1, 0, 1, 1, 1, 1, 0, 2, 2, 2, 2, 2, 0, 2])
    graph = random_grid((6, 15), low=1.9, mask=np.tile(expected, (6, 1)))
    result = tc.normalized_cut(graph, method=method)
    assert (result.labels == expected).all() and result.ncut == 0


@pytest.mark.parametrize("method", METHODS)
def test_lone_nodes_do_not_use_up_segments(method):
    graph = six_blocks(1e-3)
    first, second, weights = graph.edges()
    lone = np.isin(first, [100, 620]) | np.isin(second, [100, 620])
    result = tc.normalized_cut(graph.with_weights(weights * ~lone), n_segments=6, method=method)
    assert np.array_equal(result.labels, BLOCKS)


def test_many_segments_are_recursive_by_default():
    def method(name, count):
        return tc.normalized_cut(GRAPHS[name], n_segments=count).method

    assert (method("blank", 50), method("blank", 51)) == ("k-way", "recursive")
    assert (method("path", 51), method("path", 201)) == ("k-way", "recursive")


def test_a_k_way_cut_that_cannot_fit_is_refused():
    graph = tc.color_affinity(np.zeros((1000, 1000), np.uint8))
    with pytest.raises(MemoryError, match="recursive"):
        tc.normalized_cut(graph, n_segments=500_000, method="k-way")


def test_many_pieces_need_no_room_for_their_eigenvectors():
    ends = np.arange(0, 2_000_000, 50)  # Laid out, these would take 320 GB.
    result = tc.normalized_cut(from_pairs(ends, ends + 1, np.ones(len(ends))), n_segments=len(ends))
    assert result.n_segments == len(result.eigenvalues) == len(ends) and result.ncut == 0


def test_recursive_splits_can_be_undone():
    graph = GRAPHS["photo"]
    result = pickle.loads(pickle.dumps(tc.normalized_cut(graph, n_segments=8, method="recursive")))
    for count in (1, 2, 5):
        coarser = result.cut(n_segments=count)
        direct = tc.normalized_cut(graph, n_segments=count, method="recursive")
        assert np.array_equal(coarser.labels, direct.labels)
        assert is_nested(result.labels, coarser.labels)
        assert coarser.ncut == pytest.approx(direct.ncut)
    assert np.array_equal(result.cut(level=0.5).labels, result.labels)


@pytest.mark.parametrize("method", METHODS)
def test_threads_change_nothing(method):
    graph = tc.color_affinity(PHOTO[:190, :200])
    before = threadpool_info()
    many = tc.normalized_cut(graph, n_segments=17, method=method, workers=3)
    assert threadpool_info()[: len(before)] == before
    with threadpool_limits(1):
        one = tc.normalized_cut(graph, n_segments=17, method=method, workers=1)
    for name in ("labels", "eigenvalues", "eigenvectors", "ncut"):
        assert np.array_equal(getattr(one, name), getattr(many, name))


@pytest.mark.parametrize("method", METHODS)
def test_stopping_early_is_reported(method, monkeypatch):
    monkeypatch.setattr(lobpcg, "_MAX_ITERATIONS", 1)
    result = tc.normalized_cut(GRAPHS["photo"], method=method)
    assert not result.converged and result.iterations == 1


@given(st.lists(st.integers(-3, 3), min_size=42, max_size=42), st.sampled_from([1, 1.0, 10**12]))
def test_any_labelling_has_a_cut_and_an_ncut(labels, factor):
    graph, labels = GRAPHS["tiny"], np.array(labels) * factor
    matrix = graph.to_sparse().toarray()
    assert graph.cut_value(labels) == pytest.approx(matrix[labels != labels[:, None]].sum() / 2)
    assert graph.ncut_value(labels.reshape(6, 7)) == pytest.approx(dense_ncut(matrix, labels))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda graph: tc.normalized_cut(graph, n_segments=43), "only 42 nodes"),
        (lambda graph: tc.normalized_cut(graph, n_segments=0), "at least 1"),
        (lambda graph: tc.normalized_cut(graph, method="gbp"), "'k-way' or 'recursive'"),
        (lambda graph: tc.normalized_cut(graph.to_sparse()), "must be a Graph"),
        (lambda graph: tc.normalized_cut(random_grid((3, 3), low=-1)), "negative"),
        (lambda graph: random_grid((3, 3), low=-1).ncut_value(np.ones(9)), "negative"),
        (lambda graph: graph.cut_value(np.ones((7, 6))), "shape"),
        (lambda graph: graph.ncut_value(np.full(42, np.nan)), "whole numbers"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(GRAPHS["tiny"])


@pytest.mark.parametrize("affinity", [tc.color_affinity, tc.shi_malik_affinity])
@pytest.mark.parametrize("method", ["recursive", "k-way"])
@pytest.mark.parametrize(
    ("shape", "longest"), [((8, 30, 30), 0), ((6, 24, 12), 0), ((4, 16, 26), 2), ((6, 36, 20), 1)]
)
def test_a_flat_block_is_cut_across_its_physically_longest_axis(affinity, method, shape, longest):
    graph = affinity(np.full(shape, 100, np.uint8), spacing=(5, 1, 1))
    result = tc.normalized_cut(graph, method=method)
    halves = 1 + (np.indices(shape)[longest] >= shape[longest] / 2)
    np.testing.assert_array_equal(result.labels, halves)
    assert result.ncut == pytest.approx(graph.ncut_value(halves))
