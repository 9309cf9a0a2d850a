import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import typicalcut as tc

shapes = st.lists(st.integers(1, 5), min_size=2, max_size=3).map(tuple)
radii = st.sampled_from([1, 1.5, 2, 3.2])


def pair_by_pair(image, mask, radius, spacing, weight):
    nodes = list(np.ndindex(mask.shape))
    matrix = np.zeros((len(nodes), len(nodes)))
    for (i, a), (j, b) in itertools.permutations(enumerate(nodes), 2):
        step = np.subtract(a, b)
        distance = np.linalg.norm(step * spacing) / min(spacing)
        if mask[a] and mask[b] and (distance <= radius or np.abs(step).sum() == 1):
            matrix[i, j] = weight(image[a].astype(float) - image[b], distance)
    return matrix


def scene(shape, stretched):
    rng = np.random.default_rng(0)
    spacing = [1.0 if stretched else 0.5] + [0.5] * (len(shape) - 1)
    return rng.integers(0, 60, (*shape, 3), np.uint8), rng.random(shape) < 0.9, spacing


@given(shapes, radii, st.booleans())
def test_color_affinity_within_a_radius(shape, radius, stretched):
    image, mask, spacing = scene(shape, stretched)
    graph = tc.color_affinity(image, radius=radius, spacing=spacing, mask=mask)
    expected = pair_by_pair(image, mask, radius, spacing, lambda c, d: 1 / (1 + abs(c).sum()) / d)
    np.testing.assert_allclose(graph.to_sparse().toarray(), expected, rtol=1e-5)


@given(shapes, radii, st.booleans())
def test_shi_malik_affinity(shape, radius, stretched):
    image, mask, spacing = scene(shape, stretched)
    graph = tc.shi_malik_affinity(image, radius=radius, spacing=spacing, mask=mask)
    expected = pair_by_pair(
        image, mask, radius, spacing, lambda c, d: np.exp(-c @ c / 70**2) * np.exp(-(d**2) / 4**2)
    )
    np.testing.assert_allclose(graph.to_sparse().toarray(), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"spacing": (1, 1, 1)}, "spacing must have 2 numbers"),
        ({"spacing": (1, 0)}, "spacing must be positive"),
        ({"radius": 1000}, "radius must be at most"),
        ({"epsilon": 0}, "epsilon must be positive"),
    ],
)
def test_bad_options_name_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        tc.color_affinity(np.zeros((4, 4)), **options)
