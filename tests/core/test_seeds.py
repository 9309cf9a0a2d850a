import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import shadow_scene
from scipy import ndimage, sparse

import typicalcut as tc
from typicalcut.agglomeration.evidence import RegionEvidence
from typicalcut.cli.main import main
from typicalcut.core.hierarchy import Hierarchy
from typicalcut.preprocessing.pyramid import redrawn

IMAGE, CELLS, _ = shadow_scene(0)
MASK = np.ones((64, 64), bool)
MASK[:, 40:43] = False


def with_background(result, objects, mask=None):
    """What a model with a background gives, without the wait for one to learn."""
    hierarchy = result._evidence.hierarchy
    inside = objects if mask is None else objects & mask
    hierarchy = redrawn(hierarchy, hierarchy.leaves, inside, 0)
    return replace(result, _evidence=RegionEvidence(hierarchy, None, mask)).cut(level=0.5)


@cache
def case(name):
    """A result, and where it is not masked."""
    blobs = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(64, 64)), 4) > 0.02
    volume = np.stack([IMAGE[::3, ::3]] * 6)
    graph = sparse.random_array((60, 60), density=0.1, rng=0) + sparse.eye_array(60, k=1)
    result = {
        "photo": lambda: tc.segment(IMAGE),
        "photo, masked": lambda: tc.segment(IMAGE, mask=MASK),
        "shrunk photo": lambda: tc.segment(IMAGE.repeat(9, 0).repeat(9, 1)),
        "flat": lambda: tc.segment(np.zeros((64, 64))),
        "paper": lambda: tc.segment(IMAGE, model="paper"),
        "paper, masked": lambda: tc.segment(IMAGE, model="paper", mask=MASK),
        "single level": lambda: tc.segment(IMAGE, model=tc.learn(IMAGE, CELLS, basis="color")),
        "background": lambda: with_background(tc.segment(IMAGE), blobs),
        "background, masked": lambda: with_background(tc.segment(IMAGE), blobs, MASK),
        "volume": lambda: tc.segment(volume),
        "graph": lambda: tc.typical_cut(tc.Graph.from_sparse(graph + graph.T)),
    }[name]()
    return result, MASK if "masked" in name else np.ones(result.labels.shape, bool)


def random_seeds(shape, seed):
    """Dots anywhere, and beside some of them a dot of another number."""
    rng = np.random.default_rng(seed)
    seeds = np.zeros(shape, np.int64)
    nodes = rng.integers(0, seeds.size - 1, rng.integers(1, 12))
    seeds.flat[nodes] = rng.choice([1, 2, 7, 2**40], len(nodes))
    seeds.flat[nodes[::3] + 1] = 3
    seeds.flat[0] = 1
    return seeds


def assert_obeys(labels, seeds, shown):
    marked = (seeds > 0) & shown
    pairs = np.unique([seeds[marked], labels[marked]], axis=1)
    assert len(set(pairs[0])) == len(set(pairs[1])) == pairs.shape[1]
    assert labels[marked].all() and not labels[~shown].any()
    values, firsts = np.unique(labels[labels > 0], return_index=True)
    assert labels.dtype == np.int32
    assert (values == np.arange(1, len(values) + 1)).all() and (np.diff(firsts) > 0).all()


CASES = ["photo", "photo, masked", "shrunk photo", "flat", "paper", "paper, masked"]
CASES += ["single level", "background", "background, masked", "volume", "graph"]


@pytest.mark.parametrize("name", CASES)
@given(seed=st.integers(0, 10**6))
def test_seeds_alone_share_out_every_pixel_that_they_can_reach(name, seed):
    result, shown = case(name)
    seeds = random_seeds(shown.shape, seed)
    labels = result.cut(seeds=seeds).labels
    assert_obeys(labels, seeds, shown)
    islands = ndimage.label(shown)[0]
    reached = np.isin(islands, islands[(seeds > 0) & shown])
    assert np.isin(labels[reached], labels[(seeds > 0) & shown]).all()


@pytest.mark.parametrize("name", CASES)
@given(seed=st.integers(0, 10**6), level=st.sampled_from([0, 0.2, 0.5, 0.8, 1]))
def test_seeds_at_a_level_change_only_what_they_touch(name, seed, level):
    result, shown = case(name)
    seeds = random_seeds(shown.shape, seed)
    before, after = result.cut(level=level).labels, result.cut(level=level, seeds=seeds).labels
    assert_obeys(after, seeds, shown)
    assert ((after > 0) == ((before > 0) | ((seeds > 0) & shown))).all()

    touched = np.isin(before, before[seeds > 0])
    pairs = np.unique(before[~touched].astype(np.int64) << 32 | after[~touched])
    assert len(pairs) == len(set(pairs >> 32)) == len(set(pairs & 0xFFFFFFFF))
    assert not np.isin(after[touched & (after > 0)], after[~touched]).any()
    for label in set(before[seeds > 0]) - {0}:
        inside = before == label
        assert set(np.unique(after[inside])) == set(after[inside & (seeds > 0)])


def test_two_strokes_in_one_leaf_meet_halfway_or_at_an_edge():
    seeds = np.zeros((64, 64), int)
    seeds[:, 4], seeds[:, 59] = 9, 5
    none = np.empty(0, np.int32)
    one_leaf = Hierarchy(np.ones((64, 64), np.int32), 1, none, none, none.astype(np.float32))
    result = replace(case("flat")[0], _evidence=RegionEvidence(one_leaf))
    labels = result.cut(seeds=seeds).labels
    assert (labels[:, :32] == 1).all() and (labels[:, 32:] == 2).all()
    step = np.where(np.arange(64) < 15, 0, 40).astype(np.uint8)[None, :, None].repeat(64, 0)
    labels = replace(result, _image=step).cut(seeds=seeds).labels
    assert (labels[:, :15] == 1).all() and (labels[:, 15:] == 2).all()


def test_dots_recover_the_cells():
    seeds = np.zeros_like(CELLS)
    for label in range(1, CELLS.max() + 1):
        seeds[ndimage.binary_erosion(label == CELLS, iterations=4)] = label
    result = tc.segment(IMAGE, seeds=seeds)
    assert tc.metrics.compare(result.labels, CELLS).covering > 0.9
    assert (result.labels == tc.segment(IMAGE).cut(seeds=seeds).labels).all()


def test_a_stroke_on_the_background_takes_it_and_leaves_marked_objects_whole():
    result, _ = case("background")
    seeds = np.zeros((64, 64), int)
    one = result.cut(level=1).labels == 1
    seeds[one] = 1
    seeds.flat[np.flatnonzero(result.labels == 0)[-1]] = 2
    labels = result.cut(seeds=seeds).labels
    assert (labels == labels[one][0]).sum() < 1.2 * one.sum() and labels.all()


def test_later_cuts_obey_the_seeds_until_others_replace_them():
    result, shown = case("photo")
    seeds, others = random_seeds((64, 64), 1), random_seeds((64, 64), 2)
    kept = seeds.copy()
    seeded = pickle.loads(pickle.dumps(result.cut(seeds=seeds)))
    assert (seeds == kept).all() and seeded.confidence is None
    assert (seeded.cut(level=0.3).labels == result.cut(level=0.3, seeds=seeds).labels).all()
    assert (seeded.cut(seeds=others).labels == result.cut(seeds=others).labels).all()
    assert (seeded.cut(seeds=0 * seeds, level=0.5).labels == result.labels).all()
    counted = tc.segment(IMAGE, seeds=seeds, n_segments=9)
    assert counted.n_segments == 9
    assert_obeys(counted.labels, seeds, shown)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": CELLS[1:]}, "must have shape"),
        ({"seeds": CELLS / 2}, "whole numbers"),
        ({"seeds": CELLS * np.nan}, "whole numbers"),
        ({"seeds": -CELLS}, "negative"),
        ({"seeds": 0 * CELLS}, "no strokes"),
        ({"seeds": ~MASK, "mask": MASK}, "no strokes"),
        ({"seeds": CELLS, "n_segments": 2}, "seeds has . numbers"),
        ({"seeds": CELLS, "method": "normalized"}, "apply to typical cuts"),
    ],
)
def test_bad_seeds_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tc.segment(IMAGE, **options)


def test_command(tmp_path, capsys):
    from PIL import Image

    (folder := tmp_path / "in").mkdir()
    Image.fromarray(IMAGE).save(folder / "a.png")
    words = ["segment", str(folder), "-o", str(tmp_path), "--seeds", str(folder / "seeds.png")]
    result, _ = case("photo")
    for seed, level in ((1, None), (2, None), (2, 0.3)):  # None may pass for up to date.
        seeds = random_seeds((64, 64), seed) % 251
        tc.write_labels(folder / "seeds.png", seeds)
        assert main(words + (["--level", str(level)] if level else [])) == 0
        expected = result.cut(seeds=seeds, level=level).labels
        assert (tc.read_labels(tmp_path / "a.labels.png") == expected).all()
    assert not (tmp_path / "seeds.labels.png").exists()
    assert main([*words, "--level", "0.5", "--n-segments", "3"]) != 0
    assert "either --level or --n-segments" in capsys.readouterr().err
