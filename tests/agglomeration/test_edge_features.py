"""The region graph and its named edge features, against plain NumPy on the pixels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from typicalcut.agglomeration.columns import Border, Region
from typicalcut.agglomeration.edge_features import edge_features, feature_names
from typicalcut.agglomeration.merging import Inference, merge_levels
from typicalcut.agglomeration.region_graph import Groups
from typicalcut.agglomeration.superpixels import Foreground, Oversegmentation
from typicalcut.nn import prediction as predicting
from typicalcut.nn import unet
from typicalcut.nn.outputs import BASIC_OUTPUTS, UNIT_RADIUS
from typicalcut.nn.whitening import Whitening

GROUPS = Groups(hidden=True, centres=True)


def predicted(shape):
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (*shape, 3), np.uint8)
    network = unet.UNet.random(unet.Architecture(3, (1.0,) * len(shape)), rng)
    network.layers[-1].weights[:] *= 20
    network.layers[-1].bias[3::4] = 4
    prediction = predicting.SinglePass(network, Whitening.of([pixels])).given(pixels, None, 1)
    centres = rng.normal(0, 0.5, prediction.maps.shape).astype(np.float32)
    centres[0] *= len(shape) == 3
    return prediction._replace(centres=centres)


def oversegmented(prediction):
    return Oversegmentation(Foreground(1, 0))(prediction, None, GROUPS, 1)


def log(value, floor=0.005):
    """The kernels' piecewise linear log2."""
    mantissa, exponent = np.frexp(value + floor)
    return exponent + 2 * mantissa - 2


def by_pixel(data, origin, cell, shape):
    return data[
        tuple(
            at // size + start
            for at, size, start in zip(np.indices(shape), cell, origin, strict=True)
        )
    ]


class Reference:
    def __init__(self, prediction, leaves):
        self.maps, self.values, self.centres = (
            prediction.maps,
            prediction.values,
            prediction.centres,
        )
        self.is_volume, self.leaves = leaves.ndim == 3, leaves.reshape(self.maps.shape[1:])
        self.colors = prediction.colors.reshape(self.values.shape).astype(float)
        (band,), context, cell = prediction.hidden
        self.texture = by_pixel(band.data, band.origin, cell, self.leaves.shape)
        self.context = by_pixel(context.data, context.pad, cell, self.leaves.shape)

    def crossings(self, a, b=None):
        """(axis, pixel, next pixel) between regions a and b, or a and any other."""
        for axis in range(3):
            for here in np.ndindex(*np.subtract(self.leaves.shape, np.eye(3, dtype=int)[axis])):
                there = tuple(at + (along == axis) for along, at in enumerate(here))
                pair = {self.leaves[here], self.leaves[there]}
                if len(pair) == 2 and a in pair and 0 not in pair and b in {None, *pair}:
                    yield axis, here, there

    def strongest(self, crossings):
        return np.array([np.maximum(self.maps[:, *i], self.maps[:, *j]) for _, i, j in crossings])

    def side(self, region, length, strength):
        inside, rim = self.leaves == region, list(self.crossings(region))
        _, y, x = places = np.argwhere(inside).T
        on_frame = np.sum((y % (inside.shape[1] - 1) == 0) | (x % (inside.shape[2] - 1) == 0))
        rest = len(rim) - length
        return {
            "size": inside.sum(),
            "on_frame": on_frame,
            "share_of_perimeter": length / len(rim),
            "percent_of_image": 100 * inside.sum() / (self.leaves > 0).sum(),
            "share_of_other_borders": rest / (len(rim) + on_frame),
            **{f"variance_{n}": at.var() + 0.1 for n, at in zip("zyx", places, strict=True)},
            **dict(zip(BASIC_OUTPUTS, self.maps[:, inside].mean(axis=1), strict=True)),
            "perimeter": len(rim),
            "strength_of_other_borders": (self.strongest(rim)[:, 1].sum() - strength) / (rest + 1),
            "neighbours": len({self.leaves[at] for _, *ends in rim for at in ends}) - 1,
            "color_spread": np.sqrt(self.values[inside].var(axis=0).sum()),
        }

    def histogram(self, inside, channel):
        values, (knee, gain) = self.values[inside, channel], (0.4, 9) if channel else (2, 14)
        bins = (values / (np.abs(values) + knee) * gain + 8).clip(0, 15).astype(int)
        return np.sqrt(np.bincount(bins, minlength=16) / len(bins))

    def features(self, a, b):
        crossings = list(self.crossings(a, b))
        length, maps = len(crossings), self.strongest(crossings)
        both = [self.leaves == a, self.leaves == b]
        small, large = sides = [self.side(x, length, maps[:, 1].sum()) for x in (a, b)]
        steps = np.array([np.abs(self.colors[i] - self.colors[j]).sum() for _, i, j in crossings])
        bins = np.bincount((8 * np.sqrt(maps[:, 1])).clip(0, 7).astype(int), minlength=8) / length
        border = {
            "likeness": np.mean(24 / (24 + steps)),
            **dict(zip(BASIC_OUTPUTS, maps.mean(axis=0), strict=True)),
            "boundary_2_squared": np.mean(maps[:, 1] ** 2),
            "across_first_axis": np.mean([axis == 1 - self.is_volume for axis, *_ in crossings]),
            **{f"bin_{k}": share for k, share in enumerate(bins)},
        }

        def gap(measure):
            return np.abs(measure(both[0]) - measure(both[1]))

        texture = gap(lambda inside: np.sqrt(self.texture[inside].mean(axis=0)))
        context = gap(lambda inside: np.sqrt(self.context[inside].mean(axis=0)))
        means = np.pad(gap(lambda inside: self.values[inside].mean(axis=0)), (0, 5))
        deviations = np.pad(gap(lambda inside: self.values[inside].std(axis=0)), (0, 5))
        apart = gap(lambda inside: np.argwhere(inside).mean(axis=0))
        colors, spreads = (means**2 + deviations**2).sum(), sum(x["color_spread"] for x in sides)
        pair = {
            **{
                f"histogram_distance_{k}": np.sum(gap(lambda x, k=k: self.histogram(x, k)) ** 2)
                for k in range(3)
            },
            **{f"texture_distance_{k}": np.sum(x**2) for k, x in enumerate(np.split(texture, 2))},
            "context_distance": np.sum(context**2),
            **{
                f"separation_{n}": x**2 / sum(side[f"variance_{n}"] for side in sides)
                for n, x in zip("zyx", apart, strict=True)
            },
            "color_distance": colors,
            "color_distance_in_spreads": colors / (spreads + 0.01) ** 2,
            "border_weakness": 1 - border["boundary_2"],
            "object_gap": abs(small["object"] - large["object"]),
            "smaller_background": 1 - small["object"],
            "larger_background": 1 - large["object"],
            "contact": length**2 / small["size"],
        }
        logged = {
            "smaller": small,
            "larger": large,
            "border": {"length": length, **border},
            "pair": pair,
        }
        numbered = {
            "log.gap.mean": log(means),
            "log.gap.deviation": log(deviations),
            "gap.texture": texture,
            "gap.context": context,
            "border.context": np.sqrt(np.mean([self.context[i] for _, i, _ in crossings], axis=0)),
        }
        return {
            "zero": 0,
            **{f"log.{group}.{n}": log(x) for group in logged for n, x in logged[group].items()},
            **{f"border.{n}": x for n, x in border.items()},
            **{f"{group}_{k}": x for group in numbered for k, x in enumerate(numbered[group])},
            **{f"centre.{n}": x for n, x in self.centre_features(both, crossings).items()},
        }

    def centre_features(self, both, crossings):
        ways, logs, either = self.centres[:3], self.centres[3], both[0] | both[1]
        radius, offsets = UNIT_RADIUS * 2 ** logs[either].mean(), ways * UNIT_RADIUS * 2**logs
        ends = [(np.argwhere(x).T + offsets[:, x]).mean(axis=1) / radius for x in both]
        gaps, section = (ends[0] - ends[1]) ** 2, radius ** (1 + self.is_volume)
        parts = {"smaller": both[0], "larger": both[1]}
        here, there = (np.array([ways[:, *x[end]] for x in crossings]) for end in (1, 2))
        along = np.arange(len(crossings)), [axis for axis, *_ in crossings]
        return {
            "log_distance_in_plane": log(gaps[1:].sum(), 0.002),
            "log_distance_z": log(gaps[0], 0.002),
            "log_radius": logs[either].mean(),
            "log_radius_gap": logs[both[1]].mean() - logs[both[0]].mean(),
            **{
                f"log_fullness_{n}": log(x.sum() / (np.pi * section * radius), 0)
                for n, x in parts.items()
            },
            **{
                f"log_drift_{n}": log(np.sum((offsets[:, x].mean(axis=1) / radius) ** 2), 0.002)
                for n, x in {**parts, "merged": either}.items()
            },
            **{
                f"radii_squared_{n}": (ways[:, x] ** 2).sum(axis=0).mean() for n, x in parts.items()
            },
            "border_divergence": (there - here)[along].mean(),
            "border_jump": np.linalg.norm(there - here, axis=1).mean(),
            "border_radii_squared": (here**2 + there**2).sum(axis=1).mean() / 2,
            "log_border_length": log(len(crossings) / section, 0),
            "slice_thickness": float(self.is_volume),
        }


@pytest.mark.parametrize("shape", [(14, 17), (5, 7, 8)])
def test_each_named_feature_is_its_definition(shape):
    prediction = predicted(shape)
    leaves, graph = oversegmented(prediction)
    reference, sizes = Reference(prediction, leaves), np.bincount(leaves.ravel())
    chosen = np.flatnonzero(sizes[graph.first] != sizes[graph.second])[:8]
    assert len(chosen) > 3
    for edge, row in zip(chosen, edge_features(graph, chosen), strict=True):
        expected = reference.features(
            *sorted([graph.first[edge], graph.second[edge]], key=sizes.item)
        )
        assert dict(zip(feature_names(GROUPS), row, strict=True)) == pytest.approx(
            expected, abs=0.01
        )


def test_sums_stay_those_of_the_merged_regions():
    leaves, graph = Oversegmentation()(predicted((40, 50)), None, GROUPS, 1)
    for level in merge_levels(graph, lambda g: -g.borders[:, Border.BOUNDARY], Inference()):
        graph = level.graph
        assert_array_equal(graph.sums[:, Region.SIZE], np.bincount(leaves.ravel()))
        lengths = np.zeros((len(graph.sums),) * 2)
        for a, b in ((leaves[1:], leaves[:-1]), (leaves[:, 1:], leaves[:, :-1])):
            np.add.at(lengths, (np.minimum(a, b), np.maximum(a, b)), a != b)
        assert np.count_nonzero(lengths) == len(graph.first)
        assert_allclose(graph.borders[:, Border.LENGTH], lengths[graph.first, graph.second])
        leaves = level.parents[leaves]
    assert leaves.max() == 1


@pytest.mark.parametrize("shape", [(53, 21), (37, 9, 11)])
def test_sums_are_the_same_when_made_in_bands(monkeypatch, shape):
    whole = oversegmented(predicted(shape))
    monkeypatch.setattr(predicting, "_KEPT_TEXTURE", 0)
    monkeypatch.setattr(unet, "_BAND_PIXELS", 1)
    np.testing.assert_equal(oversegmented(predicted(shape)), whole)
