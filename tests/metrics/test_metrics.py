"""Scores, against their definitions and against the official results of BSDS."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import io, ndimage, sparse
from scipy.spatial.distance import cdist

import typicalcut as tc
from typicalcut.metrics import compare, evaluate
from typicalcut.metrics.matching import Matcher
from typicalcut.metrics.outlines import outline

seeds = st.integers(0, 2**32 - 1)
shapes = st.lists(st.integers(1, 7), min_size=1, max_size=3).map(tuple)


def blobs(seed, shape=(40, 50), count=6):
    seeds = np.random.default_rng(seed).random((count, len(shape))) * shape
    pixels = np.indices(shape).reshape(len(shape), -1).T
    return cdist(pixels, seeds).argmin(axis=1).reshape(shape) + 1


def by_definition(labels, truth, background):
    found = {value: labels == value for value in np.unique(labels)}
    true = {value: truth == value for value in np.unique(truth)}
    iou = {(a, b): (f & t).sum() / (f | t).sum() for a, f in found.items() for b, t in true.items()}
    with_found, with_true = labels[:, None] == labels, truth[:, None] == truth
    with_both = (with_found & with_true).sum(axis=1)
    agree = (with_found == with_true)[np.triu_indices(len(labels), 1)]
    matched = sum(value > 0.5 for pair, value in iou.items() if background not in pair)
    objects = sum(value != background for value in [*found, *true])
    return {
        "covering": sum(t.mean() * max(iou[a, b] for a in found) for b, t in true.items()),
        "pri": agree.mean() if len(agree) else 1,
        "vi_split": np.log2(with_true.sum(axis=1) / with_both).mean(),
        "vi_merge": np.log2(with_found.sum(axis=1) / with_both).mean(),
        "instance_f1": 2 * matched / objects if objects else 1,
    }


@given(seeds, shapes, st.sampled_from([None, 0]), st.sampled_from([None, 1]))
def test_region_scores_follow_their_definitions(seed, shape, background, ignore):
    rng = np.random.default_rng(seed)
    values = np.array([0, 1, -5, 2**40, 2**62, 2**62 + 1])
    truth = rng.choice(values, shape)
    truth.flat[0] = -5
    labels = np.where(rng.random(shape) < 0.7, truth, rng.choice(values, shape))
    scores = compare(labels, truth, background=background, ignore=ignore)
    kept = truth != ignore
    for name, expected in by_definition(labels[kept], truth[kept], background).items():
        assert getattr(scores, name) == pytest.approx(expected), name


@given(seeds, shapes, st.sampled_from([0, 1, 1.5, 2.3, np.inf]), st.floats(0, 1), st.floats(0, 1))
def test_the_matching_is_a_maximum_one(seed, shape, radius, density, other_density):
    shape = tuple(length * 2 for length in shape[:2]) + shape[2:]
    rng = np.random.default_rng(seed)
    sources, targets = rng.random(shape) < density, rng.random(shape) < other_density
    matcher = Matcher(shape, radius)
    matched = matcher.match(matcher.points(sources), matcher.points(targets))
    near = cdist(np.argwhere(sources), np.argwhere(targets)) <= radius
    for graph in (near, near[:, matched]):
        most = (sparse.csgraph.maximum_bipartite_matching(sparse.csr_array(graph)) >= 0).sum()
        assert matched.sum() == most


@given(seeds, shapes)
def test_renamed_labels_score_perfectly(seed, shape):
    truth = blobs(seed, shape)
    scores = compare(100.0 - truth, truth)
    assert scores.boundary_f == 1
    assert scores.as_dict() == {name: float("vi" not in name) for name in scores.as_dict()}


def test_a_doubled_boundary_is_matched_once():
    columns = np.broadcast_to(np.arange(40), (30, 40))
    scores = compare(np.digitize(columns, [18, 22]), columns >= 20, tolerance=2)
    assert (scores.boundary_precision, scores.boundary_recall) == (0.5, 1)
    assert compare(columns >= 23, columns >= 20, tolerance=2.9).boundary_f == 0
    assert compare(columns >= 0, columns >= 20).boundary_f == 0


@pytest.mark.parametrize("shape", [(40, 50), (12, 20, 20)])
def test_ignored_pixels_count_in_no_score(shape):
    labels = blobs(0, shape)
    truth = np.where(outline(labels), 0, labels)
    truth[:4] = 0
    spoiled = np.where(truth == 0, blobs(1, shape, 200), labels)
    scores = compare(spoiled, [truth, np.zeros(shape)], ignore=0)
    assert (scores.covering, scores.vi, scores.instance_f1, scores.boundary_f) == (1, 0, 1, 1)
    assert compare(np.ones(shape), truth, ignore=0).boundary_recall == 0


def test_a_million_segments():
    labels = np.arange(10**6).reshape(1000, 1000)
    scores = compare(labels, labels // 2 * 7919)
    assert (scores.covering, scores.vi_split, scores.vi_merge) == (0.5, 1, 0)


def test_boundaries_are_scored_on_demand_from_a_private_copy():
    labels, truth = blobs(0), blobs(1)
    expected = compare(labels, truth).boundary_f
    scores = pickle.loads(pickle.dumps(first := compare(labels, truth)))
    labels[:] = truth
    assert "boundary" not in repr(scores)
    assert scores.boundary_f == first.boundary_f == expected < 1
    assert "boundary F" in repr(scores)
    with pytest.raises(AttributeError, match="boundaries=True"):
        _ = evaluate([labels], [truth]).best_common.boundary_f


def test_segmentations_are_cut_at_each_level_whatever_the_threads():
    truths, levels = [blobs(0), blobs(1, (30, 30))], [0.2, 0.5, 0.9]
    results = [tc.segment((truth * 40).astype(np.uint8)) for truth in truths]
    cuts = [[result.cut(level=level).labels for level in levels] for result in results]
    one = evaluate(results, truths, levels=levels, boundaries=True, workers=1)
    other = evaluate(iter(cuts), truths, levels=levels, boundaries=True, workers=5)
    assert repr(pickle.loads(pickle.dumps(one))) == repr(other)
    assert [s.as_dict() for s in one.by_level] == [s.as_dict() for s in other.by_level]
    assert one.by_image[1][1].covering == compare(results[1], truths[1]).covering


def test_each_image_may_have_its_own_best_level():
    truths = [blobs(0), blobs(1)]
    scores = evaluate([[truths[0], truths[0] > 3], [truths[1] > 1, truths[1]]], truths)
    assert (scores.best_per_image.covering, scores.best_per_image.vi) == (1, 0)
    assert scores.best_common.covering == max(level.covering for level in scores.by_level) < 1


def test_boundary_f_is_also_sought_between_levels():
    columns = np.broadcast_to(np.arange(40), (30, 40))
    fine, coarse, truth = (np.digitize(columns, at) for at in ([5, 10, 20, 30], [10], [10, 20]))
    scores = evaluate([[fine, coarse]], [truth], levels=[0.2, 0.4], boundaries=True)
    assert [level.boundary_f for level in scores.by_level] == pytest.approx([2 / 3, 2 / 3])
    assert scores.best_common.boundary_f == pytest.approx(0.75, abs=1e-4)
    assert scores.best_levels["boundary_f"] == pytest.approx(0.3, abs=0.002)


A = np.ones((4, 5), int)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compare(A, A.T), r"shape \(4, 5\), but truth has shape \(5, 4\)"),
        (lambda: compare(A / 2, A), "labels must be whole numbers"),
        (lambda: compare(A, A * np.nan), "truth must be whole numbers"),
        (lambda: compare(A[:0], A[:0]), "empty"),
        (lambda: compare(A, []), "empty list"),
        (lambda: compare("a.png", A), "not str"),
        (lambda: compare(A, A, ignore=1), "nothing to score"),
        (lambda: compare(A, A, background=True), "must be a label"),
        (lambda: compare(A, A, background=0, ignore=0), "both"),
        (lambda: compare(A, A, tolerance=np.nan), "at least 0"),
        (lambda: evaluate(A, A), "use compare"),
        (lambda: evaluate([], []), "empty"),
        (lambda: evaluate([A], [A, A]), "1 results but 2 truths"),
        (lambda: evaluate([A, A], [A, A.T]), "image 1: labels has shape"),
        (lambda: evaluate([[A, A], A], [A, A]), "image 1 needs a labelling for each level"),
        (lambda: evaluate([[A, A.T]], [A]), "differ in shape"),
        (lambda: evaluate([A], [A], levels=[0.1, 0.2]), "levels has 2"),
        (lambda: evaluate([A], [A], levels=10), "list of numbers"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_metrics_load_on_first_use():
    code = "import sys, typicalcut as tc; assert 'numba' not in sys.modules; tc.metrics.compare"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_outlines_are_those_of_bsds(shared_data):
    for path in (shared_data / "bsds500/reference/groundTruth").iterdir():
        for person in io.loadmat(path, simplify_cells=True)["groundTruth"]:
            assert_array_equal(outline(person["Segmentation"]), person["Boundaries"])


@pytest.mark.parametrize("form", ["segs", "ucm2"])
def test_the_official_bsds_scores(shared_data, form):
    folder = shared_data / "bsds500/reference"
    paths = sorted((folder / form).iterdir())
    truths = [tc.read_labellings(folder / "groundTruth" / path.name) for path in paths]
    if form == "segs":
        levels, results = None, [tc.read_labellings(path) for path in paths]
    else:
        levels, maps = np.arange(1, 6) / 6, [io.loadmat(path)["ucm2"] for path in paths]
        results = [
            [ndimage.label(ucm <= level, np.ones((3, 3)))[0][1::2, 1::2] for level in levels]
            for ucm in maps
        ]
    scores = evaluate(results, truths, levels=levels, boundaries=True)
    common, own, at = scores.best_common, scores.best_per_image, scores.best_levels

    def check(name, columns, ours, within):
        official = np.loadtxt(folder / f"{form}_scores/eval_{name}.txt")[..., columns]
        assert_allclose(ours, official, rtol=0, atol=within)

    def boundary(scores):
        return [scores.boundary_recall, scores.boundary_precision, scores.boundary_f]

    check("cover", slice(3), [at["covering"], common.covering, own.covering], 1e-5)
    check("cover_th", 1, [level.covering for level in scores.by_level], 1e-5)
    check("cover_img", 2, [max(s.covering for s in image) for image in scores.by_image], 1e-5)
    check("RI_VOI", slice(6), [at["pri"], common.pri, own.pri, at["vi"], common.vi, own.vi], 1e-5)
    check("RI_VOI_thr", slice(1, 3), [[level.pri, level.vi] for level in scores.by_level], 1e-5)
    check("bdry", slice(7), [at["boundary_f"], *boundary(common), *boundary(own)], 0.001)
    check("bdry_thr", slice(1, 4), [boundary(level) for level in scores.by_level], 0.001)


@pytest.mark.parametrize("mask", [lambda labels: labels > 0, lambda labels: (labels > 0) * 255.0])
def test_a_binary_mask_is_its_separate_objects(mask):
    labels = np.array([[1, 1, 0, 2], [0, 0, 0, 2], [3, 0, 4, 0]])
    for pair in [(labels, mask(labels)), (mask(labels), labels)]:
        scores = tc.metrics.compare(*pair, background=0)
        assert (scores.instance_f1, scores.covering, scores.boundary_f) == (1, 1, 1)
    bridged = tc.metrics.compare([[5, 5, 5, 0, 6]], [[1, 9, 1, 0, 1]], background=0, ignore=9)
    assert bridged.instance_f1 == 1


def test_the_table_counts_found_missed_and_false_objects():
    found, truth = [[1, 1, 0, 0, 0, 0, 2, 2]], [[1, 1, 2, 2, 3, 3, 0, 0]]
    lines = str(tc.metrics.evaluate([np.array(found)], [np.array(truth)], background=0))
    assert " ".join(lines.split()).endswith("objects found 1 objects missed 2 false objects 1")
