"""Sampled merges, against slow versions that follow the definitions."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import typicalcut as tc
from typicalcut.agglomeration.merging import Agglomeration, Inference
from typicalcut.agglomeration.sampling import (
    Sampling,
    joined_shares,
    mean_linkage,
    perturbed,
    side_by_side,
)
from typicalcut.core.union_find import join_pairs

MODEL = tc.load_model("photo")
BLOCKS = np.random.default_rng(0).integers(60, 200, (8, 9, 3)).repeat(8, 0).repeat(8, 1)
PHOTO = np.random.default_rng(1).normal(BLOCKS, 12).clip(0, 255).astype(np.uint8)


def graph_of(pixels, mask=None):
    prediction = MODEL.predictor.given(pixels, None, 1)
    return MODEL.oversegmentation(prediction, mask, MODEL.classifier.groups, 1)[1]


def with_sampling(sampling):
    return replace(MODEL, agglomeration=Agglomeration(Inference(sampling=sampling)))


def joined_at(count, first, second, levels):
    """The lowest level at which each pair is in one set, or 1."""
    found = np.ones((count, count))
    for done in range(len(levels), 0, -1):
        sets = join_pairs(count, first[:done], second[:done])
        found[sets[:, None] == sets] = levels[done - 1]
    return found


def slow_linkage(p, sizes, first, second):
    sets, merges = [{region} for region in range(len(p))], []

    def mean(pair):
        a, b = map(list, pair)
        return np.average(p[np.ix_(a, b)], weights=np.outer(sizes[a], sizes[b]))

    def touch(a, b):
        return any({i, j} & a and {i, j} & b for i, j in zip(first, second, strict=True))

    while touching := [pair for pair in combinations(sets, 2) if touch(*pair)]:
        best = max(touching, key=mean)
        sets = [one for one in sets if one not in best] + [best[0] | best[1]]
        merges.append((sets[-1], mean(best)))
    return merges


@pytest.mark.parametrize("share_of_image", [1, 0.25])
def test_each_copy_gets_the_weights_of_the_original(share_of_image):
    graph = graph_of(PHOTO, np.indices(PHOTO.shape[:2])[1] > 20)
    weights = MODEL.classifier(graph, 1, share_of_image)
    found = MODEL.classifier(side_by_side(graph, 5), 1, share_of_image)
    assert_allclose(found, np.tile(weights, 5), atol=1e-4)


def test_noise_is_logistic_and_independent_between_edges_and_levels():
    contacts = np.indices((200, 200), np.int32).reshape(2, -1).T.copy()
    weights = np.full(len(contacts), 2, np.float32)
    now, then = (perturbed(weights, contacts, seed, 0.5) for seed in (700, 701))
    assert stats.kstest(now, stats.logistic(2, 0.5 * 3**0.5 / np.pi).cdf).statistic < 0.01
    for other in (then, np.roll(now, 1), np.roll(now, 200), np.roll(then, 200), np.roll(now, 201)):
        assert abs(np.corrcoef(now, other)[0, 1]) < 0.02


def test_shares_are_one_less_the_mean_joining_level():
    graph = graph_of(PHOTO[:32, :32], np.indices((32, 32))[1] != 12)
    count, rng = len(graph.sums), np.random.default_rng(0)
    merges = Agglomeration(Inference())(
        side_by_side(graph, 3), lambda g: rng.standard_normal(len(g.first), np.float32)
    )
    levels = joined_at(3 * count, *merges[:3]).reshape(3, count, 3, count)
    expected = 1 - np.mean([levels[copy, :, copy] for copy in range(3)], axis=0)
    apart = ~np.eye(count, dtype=bool)
    assert_allclose(joined_shares(count, 3, *merges[:3])[apart], expected[apart], atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_linkage_merges_the_touching_regions_whose_pixels_agree_most(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.permutation(list(combinations(range(14), 2)))[: 8 + 4 * seed].T
    first, second = first.astype(np.int32), second.astype(np.int32)
    p, sizes = rng.random((14, 14), np.float32) / 2, rng.integers(1, 50, 14).astype(np.float32)
    p = p + p.T
    edges, means = mean_linkage(p.copy(), sizes.copy(), first, second)
    expected = slow_linkage(p, sizes, first, second)
    assert_allclose(means, [mean for _, mean in expected], rtol=1e-5)
    for done, (members, _) in enumerate(expected):
        sets = join_pairs(14, first[edges[: done + 1]], second[edges[: done + 1]])
        assert set(np.flatnonzero(sets == sets[first[edges[done]]])) == members


def test_one_sample_without_noise_is_the_greedy_hierarchy():
    graph = graph_of(PHOTO[:40, :40])
    greedy = Agglomeration(Inference())(side_by_side(graph, 1), MODEL.classifier)
    sampled = Agglomeration(Inference(sampling=Sampling(1, 512, 0.0)))(graph, MODEL.classifier)
    assert len(sampled.levels) == len(graph.sums) - 2 > 30
    found, expected = (joined_at(len(graph.sums), *merges[:3]) for merges in (sampled, greedy))
    assert_allclose(found, expected, atol=1e-5)


def test_only_the_last_regions_are_copied():
    graph, counts = graph_of(PHOTO), []

    def affinities(regions):
        counts.append(len(regions.sums))
        return MODEL.classifier(regions)

    merges = Agglomeration(Inference(sampling=Sampling(4, 30)))(graph, affinities)
    (last,) = np.flatnonzero(np.diff(counts) > 0)
    assert counts[last - 1] - 1 > 30 >= counts[last] - 1
    assert counts[last + 1] == 4 * counts[last] + 1
    assert join_pairs(len(graph.sums), merges.first, merges.second).max() == 1


def test_sampled_levels_do_not_depend_on_threads_and_survive_saving(tmp_path):
    model = with_sampling(Sampling(40, 200, 0.7))
    model.save(tmp_path / "m.json")
    assert tc.load_model(tmp_path / "m.json").agglomeration.inference.sampling == (40, 200, 0.7)
    alone = tc.segment(PHOTO, model=model, workers=1).boundaries
    assert_array_equal(alone, tc.segment(PHOTO, model=tmp_path / "m.json", workers=3).boundaries)
    assert not np.array_equal(alone, tc.segment(PHOTO, model=with_sampling(None)).boundaries)


def test_pieces_that_a_mask_parts_stay_apart():
    mask = np.indices(PHOTO.shape[:2])[1] % 24 != 23
    assert (
        tc.segment(PHOTO, model=with_sampling(Sampling()), mask=mask).cut(level=1).n_segments == 3
    )


@pytest.mark.parametrize(
    "edit", [{"samples": 0}, {"samples": 10**6}, {"regions": 10**6}, {"noise": -1}, {"noise": None}]
)
def test_impossible_sampling_is_refused(tmp_path, edit):
    with_sampling(Sampling()).save(path := tmp_path / "m.json")
    fields = json.loads(path.read_bytes())
    fields["merge"]["sampling"] |= edit
    path.write_text(json.dumps(fields))
    with pytest.raises(ValueError, match=next(iter(edit))):
        tc.load_model(path)
