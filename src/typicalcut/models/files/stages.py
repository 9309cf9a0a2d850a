"""Each stage of a staged model to and from its part of the file."""

from typing import Any

import numpy as np

from typicalcut._numba.simd import LANES
from typicalcut.agglomeration.classifier import EdgeClassifier
from typicalcut.agglomeration.confidence import SEGMENT_FEATURES, Scorer
from typicalcut.agglomeration.edge_features import feature_names
from typicalcut.agglomeration.merging import KNOTS, Agglomeration, Inference
from typicalcut.agglomeration.region_graph import Groups
from typicalcut.agglomeration.sampling import MOST_REGIONS, MOST_SAMPLES, Sampling
from typicalcut.agglomeration.superpixels import Foreground, Oversegmentation
from typicalcut.core.checks import MAX_NODES, relative_spacing
from typicalcut.models.files.encoder import encoder_fields, read_encoder
from typicalcut.models.files.fields import Fields, field, number_field, optional, whole_field
from typicalcut.models.files.layers import layer_fields, read_layers
from typicalcut.models.model import Layout
from typicalcut.nn.boundary_map import BoundaryMap
from typicalcut.nn.outputs import BASIC_OUTPUTS, OBJECT, OUTPUTS
from typicalcut.nn.perceptron import perceptron_shapes
from typicalcut.nn.prediction import SinglePass
from typicalcut.nn.pyramid import NEEDED_OUTPUTS, Pyramid
from typicalcut.nn.tensor import Layer
from typicalcut.nn.unet import Architecture, UNet
from typicalcut.nn.whitening import Whitening
from typicalcut.preprocessing.normalization import EXPOSURES, Normalizer

Predictor = SinglePass | Pyramid | BoundaryMap
MAX_CHANNELS = 256
_MAX_WIDTH, _MAX_DEPTH = 1024, 8
_METHODS = ("single pass", "pyramid", "boundary map")


def stage_fields(model: Any) -> Fields:
    """Of a `StagedModel`."""
    foreground, follows_steps = model.oversegmentation
    classifier, (inference, calibration) = model.classifier, model.agglomeration
    return {
        "held_out": model.held_out,
        "input": model.layout._asdict(),
        "margin": model.margin,
        "normalize": model.normalizer._asdict(),
        "predict": _predictor_fields(model.predictor),
        "oversegment": {
            "follows_steps": follows_steps,
            "foreground": foreground and foreground._asdict(),
        },
        "weigh_edges": _perceptron_fields(classifier),
        "score": model.scorer and {"least": model.scorer.least, **_perceptron_fields(model.scorer)},
        "merge": {
            **inference._asdict(),
            "sampling": inference.sampling and inference.sampling._asdict(),
            "calibration": calibration.tolist(),
        },
    }


def _perceptron_fields(stage: EdgeClassifier | Scorer) -> Fields:
    return {
        "features": stage.features,
        "widths": [len(layer.bias) for layer in stage.layers[:-1]],
        "layers": [layer_fields(layer) for layer in stage.layers],
    }


def _predictor_fields(predictor: Predictor) -> Fields:
    if isinstance(predictor, BoundaryMap):
        return {
            "method": "boundary map",
            "is_inverted": predictor.is_inverted,
            "usual_spacing": predictor.spacing,
        }
    if isinstance(predictor, Pyramid):
        own = {
            "method": "pyramid",
            "levels": predictor.levels,
            "zoom": predictor.zoom,
            "slab": predictor.slab,
            "usual_spacing": predictor.spacing,
        }
    else:
        own = {
            "method": "single pass",
            "centre": predictor.whitening.centre.tolist(),
            "mixing": predictor.whitening.mixing.tolist(),
            "pretrained": predictor.encoder and encoder_fields(predictor.encoder),
        }
    return own | network_fields(predictor.network)


def network_fields(network: UNet) -> Fields:
    design = network.architecture._asdict()
    del design["pretrained"]
    return {**design, "layers": [layer_fields(layer) for layer in network.layers]}


def read_stages(fields: Fields) -> dict[str, Any]:
    """The arguments of `StagedModel`."""
    scores = field(fields, "held_out", dict)
    stages: dict[str, Any] = {
        "held_out": {name: float(number_field(scores, name)) for name in scores},
        "layout": _read_layout(field(fields, "input", dict)),
        "margin": whole_field(fields, "margin", 1, 1024),
        "normalizer": _read_normalizer(field(fields, "normalize", dict)),
        "predictor": _read_predictor(field(fields, "predict", dict)),
        "oversegmentation": _read_oversegmentation(field(fields, "oversegment", dict)),
        "classifier": _read_classifier(field(fields, "weigh_edges", dict)),
        "agglomeration": _read_agglomeration(field(fields, "merge", dict)),
        "scorer": _read_scorer(field(fields, "score", dict)) if fields.get("score") else None,
    }
    _require_matching(**stages)
    return stages


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(f"it is damaged: {problem}")


def _known(kind: str, names: list[Any], known: Any) -> tuple[str, ...]:
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise ValueError(f"its {kind} {name!r} is unknown here; a newer typicalcut may read it")
    _require(names and len(set(names)) == len(names), f"it must name each {kind} once")
    return tuple(names)


def _read_spacing(fields: Fields, name: str) -> tuple[float, ...]:
    ndim = 3 if len(field(fields, name, list)) > 2 else 2
    return relative_spacing(number_field(fields, name, (ndim,)).tolist(), ndim)


def _read_layout(fields: Fields) -> Layout:
    layout = Layout(
        optional(whole_field, fields, "dimensions", 2, 3),
        optional(whole_field, fields, "channels", 1, MAX_CHANNELS),
        optional(_read_spacing, fields, "spacing"),
    )
    _require(not layout.spacing or len(layout.spacing) == layout.dimensions, "'spacing' is wrong")
    return layout


def _read_normalizer(fields: Fields) -> Normalizer:
    (exposure,) = _known("exposure", [field(fields, "exposure", str)], EXPOSURES)
    area = optional(whole_field, fields, "area", 1024, MAX_NODES)
    return Normalizer(exposure, field(fields, "three_channels", bool), area)


def _read_widths(widths: Any, name: str) -> tuple[int, ...]:
    fit = isinstance(widths, list) and 0 < len(widths) <= _MAX_DEPTH
    fit = fit and all(type(n) is int and 0 < n <= _MAX_WIDTH and n % LANES == 0 for n in widths)
    _require(fit, f"{name!r} must hold multiples of {LANES}, up to {_MAX_WIDTH}")
    return tuple(widths)


def read_network(fields: Fields, pretrained: bool = False) -> UNet:
    encoder, decoder = (
        tuple(_read_widths(block, name) for block in field(fields, name, list))
        for name in ("encoder", "decoder")
    )
    _require(1 <= len(decoder) == len(encoder) - 1 < _MAX_DEPTH, "the U-Net's halves differ")
    design = Architecture(
        whole_field(fields, "channels", 1, MAX_CHANNELS),
        _read_spacing(fields, "spacing"),
        encoder,
        decoder,
        _known("output", field(fields, "outputs", list), OUTPUTS),
        pretrained,
    )
    return UNet(design, read_layers(fields, design.layer_shapes()))


def _read_predictor(fields: Fields) -> Predictor:
    (method,) = _known("prediction", [field(fields, "method", str)], _METHODS)
    usual = _read_spacing(fields, "usual_spacing") if fields.get("usual_spacing") else None
    if method == "boundary map":
        return BoundaryMap(field(fields, "is_inverted", bool), usual)
    pretrained = optional(field, fields, "pretrained", dict) if method == "single pass" else None
    network = read_network(fields, pretrained is not None)
    channels, spacing, _, _, outputs, _ = network.architecture
    needed = NEEDED_OUTPUTS if method == "pyramid" else BASIC_OUTPUTS[:OBJECT]
    _require(set(needed) <= set(outputs), f"'outputs' must include {', '.join(needed)}")
    is_flat = spacing == (1, 1)
    if method == "pyramid":
        zoom = float(number_field(fields, "zoom"))
        _require(is_flat and 1 / 64 <= zoom <= 8, "a pyramid's 'spacing' or 'zoom' is wrong")
        levels, slab = (
            whole_field(fields, "levels", 1, _MAX_DEPTH),
            whole_field(fields, "slab", 1, 2),
        )
        return Pyramid(network, levels, zoom, usual, slab)
    _require(pretrained is None or (is_flat and channels == 3), "'pretrained' is for RGB photos")
    whitening = Whitening(
        number_field(fields, "centre", (channels,)).astype(np.float32),
        number_field(fields, "mixing", (channels, channels)).astype(np.float32),
    )
    return SinglePass(network, whitening, None if pretrained is None else read_encoder(pretrained))


def _read_oversegmentation(fields: Fields) -> Oversegmentation:
    stated, foreground = optional(field, fields, "foreground", dict), None
    if stated is not None:
        min_size = whole_field(stated, "min_size", 1, MAX_NODES)
        foreground = Foreground(min_size, float(number_field(stated, "sureness")))
    return Oversegmentation(foreground, field(fields, "follows_steps", bool))


def _read_classifier(fields: Fields) -> EdgeClassifier:
    return EdgeClassifier(*_read_perceptron(fields, feature_names(Groups(True, True, True))))


def _read_scorer(fields: Fields) -> Scorer:
    return Scorer(*_read_perceptron(fields, SEGMENT_FEATURES), float(number_field(fields, "least")))


def _read_perceptron(fields: Fields, known: tuple[str, ...]) -> tuple[tuple[str, ...], list[Layer]]:
    names = _known("feature", field(fields, "features", list), known)
    shapes = perceptron_shapes(len(names), _read_widths(fields.get("widths"), "widths"))
    return names, read_layers(fields, shapes)


def _read_agglomeration(fields: Fields) -> Agglomeration:
    calibration = number_field(fields, "calibration", KNOTS.shape)
    _require((np.diff([0, *calibration, 1]) >= 0).all(), "'calibration' must rise from 0 to 1")
    strength = float(number_field(fields, "strength"))
    _require(0 <= strength <= 1, "'strength' must be from 0 to 1")
    sweeps = whole_field(fields, "sweeps", 0, 100)
    is_greedy = fields.get("sampling") is None
    sampling = None if is_greedy else _read_sampling(field(fields, "sampling", dict))
    return Agglomeration(Inference(sweeps, strength, sampling), calibration)


def _read_sampling(fields: Fields) -> Sampling:
    noise = float(number_field(fields, "noise"))
    _require(0 <= noise <= 10, "'noise' must be from 0 to 10")
    samples = whole_field(fields, "samples", 1, MOST_SAMPLES)
    return Sampling(samples, whole_field(fields, "regions", 2, MOST_REGIONS), noise)


def _require_matching(
    layout: Layout,
    normalizer: Normalizer,
    predictor: Predictor,
    oversegmentation: Oversegmentation,
    classifier: EdgeClassifier,
    scorer: Scorer | None,
    **_: object,
) -> None:
    """Kernels do not check their bounds, so each stage must give just what the next one reads."""
    usual = None if isinstance(predictor, SinglePass) else predictor.spacing
    _require(not usual or len(usual) == layout.dimensions, "'usual_spacing' does not suit 'input'")
    if isinstance(predictor, BoundaryMap):
        is_plain = normalizer == Normalizer("range") and layout.channels == 1
        needs_more = any(classifier.groups) or oversegmentation.foreground or scorer
        _require(is_plain and not needs_more, "the other stages do not suit a boundary map")
        return
    design, is_pyramid = predictor.network.architecture, isinstance(predictor, Pyramid)
    hidden, embeddings, centres = classifier.groups
    suitable = ("z-score",) if is_pyramid else ("stretch", "soft-stretch")
    _require(normalizer.exposure in suitable, "'exposure' does not suit 'predict'")
    _require(
        is_pyramid or (len(design.spacing), design.channels) == layout[:2],
        "'input' does not suit the network",
    )
    _require(
        not normalizer.three_channels or (design.channels == 3 and not is_pyramid),
        "'three_channels' does not suit the network",
    )
    _require(
        not normalizer.area or (layout.dimensions == 2 and not is_pyramid),
        "'area' is for a single pass in 2D",
    )
    _require(
        not oversegmentation.foreground or "object" in design.outputs,
        "a 'foreground' needs the output 'object'",
    )
    _require(is_pyramid or not scorer, "'score' needs the centres that a pyramid predicts")
    has_hidden = not is_pyramid and design.encoder[0][0] >= 2 * LANES
    _require(
        hidden <= has_hidden and embeddings <= design.pretrained and centres <= is_pyramid,
        "the network does not give all of the edge features",
    )
