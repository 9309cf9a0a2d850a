import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from typicalcut.nn import augmentation, cells, outputs
from typicalcut.nn.optimizer import random_layer
from typicalcut.nn.targets import boundary_targets, centre_targets
from typicalcut.nn.tensor import Layer, Runner, Tape, Tensor
from typicalcut.nn.unet import Architecture, UNet

shapes = st.tuples(st.integers(1, 3), st.integers(1, 14), st.integers(1, 39))


def random_tensor(shape, channels, seed=0):
    tensor = Tensor.zeros(shape, (1, 1, 1), channels)
    tensor.values[:] = np.random.default_rng(seed).normal(size=tensor.values.shape)
    return tensor


def assert_padding_is_zero(tensor):
    assert np.count_nonzero(tensor.data) == np.count_nonzero(tensor.values)


@given(shapes, st.sampled_from([(1, 1, 1), (1, 3, 3), (3, 3, 3)]), st.sampled_from([3, 16]))
def test_convolution_is_scipys(shape, size, ins):
    source = random_tensor(shape, ins)
    layer = random_layer((*size, ins, 32), np.random.default_rng(1))
    layer.bias[:] = np.linspace(-1, 1, 32)
    out = Runner().convolve(source, layer)
    for channel in (0, 17, 31):
        parts = [
            ndimage.correlate(
                source.values[..., k], layer.weights[..., k, channel], mode="constant"
            )
            for k in range(ins)
        ]
        expected = np.maximum(sum(parts) + layer.bias[channel], 0)
        np.testing.assert_allclose(out.values[..., channel], expected, atol=1e-4)
    assert_padding_is_zero(out)


def test_a_convolution_of_flat_ground_is_exactly_flat():
    source = Tensor.zeros((1, 14, 14), (0, 1, 1), 12)
    source.values[:] = np.random.default_rng(0).normal(size=12)
    out = Runner().convolve(source, random_layer((1, 3, 3, 12, 48), np.random.default_rng(1)))
    assert (out.values[0, 4:12, 4:12] == out.values[0, 4, 4]).all() and out.values.any()


@given(shapes, st.sampled_from([(0, 1, 1), (1, 1, 1), (1, 0, 1)]))
def test_doubling_interpolates_and_halving_is_its_transpose(shape, change):
    small = tuple((length + halved) >> halved for length, halved in zip(shape, change, strict=True))
    coarse, fine = random_tensor(small, 16), random_tensor(shape, 16, seed=1)
    doubled = Runner().resample(coarse, shape, change, 1.0)
    zoom = [*(np.array(change) + 1), 1]
    expected = ndimage.zoom(coarse.values, zoom, order=1, grid_mode=True, mode="grid-constant")
    np.testing.assert_allclose(
        doubled.values, expected[: shape[0], : shape[1], : shape[2]], atol=1e-5
    )
    assert_padding_is_zero(doubled)
    halved = Runner().resample(fine, small, tuple(-step for step in change), 1.0)
    np.testing.assert_allclose(
        np.vdot(doubled.values, fine.values), np.vdot(coarse.values, halved.values), atol=1e-3
    )


@pytest.mark.parametrize(
    ("design", "shape"),
    [
        (Architecture(2, (1, 1)), (1, 37, 45)),
        (Architecture(2, (1, 1, 1)), (18, 19, 21)),
        (Architecture(2, (4, 1, 1)), (5, 33, 35)),
        (Architecture(2, (1, 1), ((16, 32), (48,), (64,)), ((48, 32), (16,))), (1, 21, 30)),
    ],
)
def test_gradients_match_finite_differences(design, shape):
    rng = np.random.default_rng(0)
    network = UNet.random(design, rng)
    layers = network.layers
    layers[-1].bias[:] = 0
    values = rng.normal(size=(*shape, 2)).astype(np.float32)

    def loss():
        changed = network._replace(layers=[Layer(*layer) for layer in layers])
        maps = changed.forward(values, Runner()).outputs
        return (maps.data.astype(float) ** 2).sum() / 2

    tape = Tape(layers)
    maps = network.forward(values, tape).outputs
    maps.grad = Tensor(maps.data.copy(), maps.shape, maps.pad)
    for layer, gradient in zip(layers, tape.gradients(), strict=True):
        for weights, slope in zip(layer, gradient, strict=True):
            step = 2e-3 * slope / np.linalg.norm(slope)
            weights += step
            above = loss()
            weights -= 2 * step
            below = loss()
            weights += step
            assert (above - below) / 2 == pytest.approx(np.vdot(step, slope), rel=0.05)


@given(shapes, st.sampled_from([(1, 1, 1), (3, 1, 1)]))
def test_cells_give_back_their_pixels(shape, spacing):
    values = np.random.default_rng(0).random((*shape, 4), np.float32)
    back = cells.to_pixels(cells.to_cells(values, spacing), shape, spacing, 4)
    np.testing.assert_array_equal(np.moveaxis(back, 0, -1), values)


def test_targets_are_shares_of_the_people_who_answered():
    labels = np.ones((2, 1, 1, 20), np.int32)
    labels[0, ..., 10:] = 0
    labels[1, ..., 15:] = -1
    shares, asked = (maps[0, 0].T for maps in boundary_targets(labels))
    yes = shares * asked
    assert np.flatnonzero(yes[outputs.ON]).tolist() == [9, 10]
    assert np.flatnonzero(yes[outputs.NEAR]).tolist() == list(range(7, 13))
    assert yes[outputs.ON, 9] == 0.5
    assert yes[outputs.OBJECT].tolist() == [1] * 10 + [0.5] * 5 + [0] * 5
    assert asked[outputs.ON].tolist() == [1] * 15 + [0.5] * 5


def test_centre_vectors_lead_to_each_pieces_centroid():
    labels = np.zeros((12, 20), np.int32)
    labels[2:6, 1:7] = labels[7:12, 11:16] = 1
    values, weights = centre_targets(labels)
    radii = outputs.UNIT_RADIUS * 2 ** values[0, ..., 2:]
    ends = np.dstack(np.indices(labels.shape)) + values[0, ..., :2] * radii
    assert np.allclose(ends[2:6, 1:7], (3.5, 3.5)) and np.allclose(ends[7:, 11:16], (9, 13))
    np.testing.assert_array_equal(weights[0, ..., 0], labels)


@given(st.integers(0, 999))
def test_a_patchs_labels_stay_on_its_pixels(seed):
    labels = np.kron(np.arange(1, 13, dtype=np.int32).reshape(3, 4), np.ones((25, 25), np.int32))
    scene = augmentation.Scene((labels * 20).astype(np.uint8)[None, ..., None], labels[None, None])
    vary = augmentation.Variation(True, 1.5, 1, 1, 1, 0, 0)
    patch = augmentation.random_patch(scene, (1, 48, 64), vary, np.random.default_rng(seed))
    assert np.isclose(patch.pixels[..., 0], patch.labels[0] * 20, atol=0.01).mean() > 0.8
