"""Model files: those that release 0.1.0 wrote, and networks of other shapes."""

import gzip
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import typicalcut as tc
from typicalcut.agglomeration.classifier import EdgeClassifier
from typicalcut.models.files.layers import as_stored
from typicalcut.nn.optimizer import random_layer
from typicalcut.nn.perceptron import perceptron_shapes
from typicalcut.nn.tensor import Layer
from typicalcut.nn.unet import Architecture, UNet

STORED = Path(__file__).parents[1] / "stored/v1"
EXPECTED = np.load(STORED / "expected.npz")  # what the release gave
CELLS = EXPECTED["cells.image"]


def contents(name):
    (path,) = STORED.glob(f"{name}.json*")
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


@pytest.mark.parametrize("name", ["cells", "stack", "tissue", "photo", "single-level", "paper"])
def test_version_1_gives_the_labels_that_it_gave(tmp_path, name):
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    old.write_bytes(contents(name))
    tc.load_model(old).save(new)
    assert [json.loads(path.read_bytes())["version"] for path in (old, new)] == [1, 2]
    assert tc.load_model(new).held_out == json.loads(old.read_bytes()).get("held_out", {})
    for path in (old, new):
        spacing = (3, 1, 1) if name == "stack" else None
        result = tc.segment(EXPECTED[f"{name}.image"], model=path, spacing=spacing)
        assert_array_equal(result.labels, EXPECTED[f"{name}.labels"])
        assert_array_equal(result.cut(level=0.2).labels, EXPECTED[f"{name}.finer"])
        assert result.model == path.name


JUNK = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists)


@pytest.mark.parametrize("version", [1, 2])
@given(data=st.data(), junk=JUNK)
def test_any_edit_gives_a_clear_error_or_a_working_model(tmp_path_factory, version, data, junk):
    path = tmp_path_factory.getbasetemp() / "edited.json"
    tc.load_model(STORED / "cells.json").save(path)
    fields = holder = json.loads(contents("cells") if version == 1 else path.read_bytes())
    name = data.draw(st.sampled_from(sorted(holder)))
    if isinstance(holder[name], dict):
        holder, name = holder[name], data.draw(st.sampled_from(sorted(holder[name])))
    holder[name] = junk
    path.write_text(json.dumps(fields))
    try:
        assert tc.segment(CELLS, model=path).labels.shape == CELLS.shape
    except ValueError as error:
        assert "model" in str(error)


def test_a_version_1_model_refuses_another_spacing():
    with pytest.raises(ValueError, match="ratio 1:1, but this image has 3:1"):
        tc.segment(CELLS, model=STORED / "cells.json", spacing=(3, 1))


def test_edge_features_are_found_by_name():
    model = tc.load_model(STORED / "cells.json")
    names, (first, *rest) = model.classifier.features, model.classifier.layers
    used = np.flatnonzero(first.weights.any(axis=(0, 1, 2, 4)))[::-1]
    assert len(used) < len(names)
    layers = [Layer(first.weights[..., used, :], first.bias), *rest]
    moved = replace(model, classifier=EdgeClassifier(tuple(names[at] for at in used), layers))
    assert_array_equal(*(tc.segment(CELLS, model=m).boundaries for m in (model, moved)))


def test_a_network_of_other_widths_depths_and_heads_is_saved_and_runs(tmp_path):
    rng, model = np.random.default_rng(0), tc.load_model(STORED / "cells.json")
    outputs = ("log_radius", "object", "boundary_6", "boundary", "boundary_2")
    design = Architecture(1, (1.0, 1.0), ((48, 16), (64,), (32, 32, 80)), ((32,), (48,)), outputs)
    network, names = (
        UNet.random(design, rng),
        ("gap.texture_31", "border.context_3", "border.object"),
    )
    network.layers[-1].bias[1::5] = 5
    layers = [random_layer(shape, rng) for shape in perceptron_shapes(3, [64, 16, 48])]
    model = replace(
        model,
        predictor=replace(model.predictor, network=UNet(design, as_stored(network.layers))),
        classifier=EdgeClassifier(names, as_stored(layers)),
    )
    model.save(tmp_path / "m.json")
    ours, theirs = (tc.segment(CELLS, model=m) for m in (model, tmp_path / "m.json"))
    assert ours.labels.all() and ours.boundaries.any()
    assert_array_equal(ours.boundaries, theirs.boundaries)
