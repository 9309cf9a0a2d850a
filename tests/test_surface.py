"""The public names and options are promises, so a change to them must be made here too."""

import inspect
from operator import attrgetter

import numpy as np
import pytest

import typicalcut as tc
from typicalcut import cli
from typicalcut.cli.main import build_parser
from typicalcut.paper import basis
from typicalcut.segmenting import METHODS

IMAGE = np.repeat([[40, 200]], 4, axis=1).repeat(6, axis=0).astype(np.uint8)

SIGNATURES = {
    "segment": "image, *, model=None, method='typical', diameter=None, n_segments=None, "
    "min_size=None, "
    "mask=None, seeds=None, axes=None, channels=None, spacing=None, channel_axis='auto', "
    "sweeps=None, output=None, workers=None, device='cpu'",
    "learn": "images, labels, *, labelled=None, basis=None, background='auto', ignore=None, "
    "photos=False, features=None, "
    "steps=None, axes=None, channels=None, spacing=None, channel_axis='auto', "
    "progress=False, workers=None",
    "measure": "labels, image=None, *, axes=None, spacing=None, workers=None",
    "load_model": "path, *, basis=(), features=None",
    "color_affinity": "image, *, epsilon=1.0, radius=1.0, spacing=None, mask=None, "
    "channel_axis='auto'",
    "shi_malik_affinity": "image, *, radius=3.0, sigma_color=70.0, sigma_distance=4.0, "
    "spacing=None, mask=None, channel_axis='auto'",
    "typical_cut": "graph, *, temperature=1.0, q=6, method=None, max_iterations=None, "
    "min_size=None, rng=0, workers=None, device='cpu'",
    "normalized_cut": "graph, *, n_segments=2, method=None, workers=None",
    "minimum_cut": "graph",
    "open_image": "path, *, index=None, axes=None, spacing=None, tiled=None",
    "read_image": "path",
    "read_labels": "path, *, image=None, shape=None",
    "read_labellings": "path, *, image=None, shape=None",
    "read_spacing": "path",
    "write_labels": "path, labels, *, image=None, spacing=None",
    "Graph.from_grid": "weights, *, mask=None",
    "Graph.from_offsets": "values, offsets, *, meaning, mask=None",
    "Graph.from_sparse": "matrix, *, shape=None",
    "Graph.with_weights": "self, weights",
    "Graph.cut_value": "self, labels",
    "Graph.ncut_value": "self, labels",
    "Segmentation.cut": "self, *, level=None, n_segments=None, seeds=None",
    "Model.save": "self, path",
    "metrics.compare": "labels, truth, *, background=None, ignore=None, tolerance=None",
    "metrics.evaluate": "results, truths, *, levels=None, boundaries=False, background=None, "
    "ignore=None, tolerance=None, workers=None",
}


def public(thing):
    """The names that completion offers, each of which must be there."""
    names = {name for name in dir(thing) if not name.startswith("_")}
    assert all(hasattr(thing, name) for name in names)
    return " ".join(sorted(names))


def options(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters]))[1:-1]


def test_modules_and_options():
    names = {"Image", *(name.split(".")[0] for name in SIGNATURES)}
    assert set(public(tc).split()) == set(tc.__all__) == names
    assert public(tc.metrics) == "Evaluation Scores compare evaluate"
    for name, expected in SIGNATURES.items():
        function = attrgetter(name)(tc)
        assert options(function) == expected
        assert "numpy._typing" not in str(inspect.signature(function)), "help() is unreadable"


def test_torch():
    pytest.importorskip("torch")
    import typicalcut.torch as module

    assert public(module) == "TypicalCutLoss correlations"
    assert options(module.correlations) == "weights, *, temperature=1.0, q=6, sweeps=10, fuse=None"
    assert (
        options(module.TypicalCutLoss)
        == "*, objective='marginals', q=6, sweeps=10, ignore=None, fuse=None"
    )


def test_every_graph_shows_the_same_names():
    grid = tc.color_affinity(IMAGE)
    for graph in (grid, tc.Graph.from_grid(grid.to_grid()), tc.Graph.from_sparse(grid.to_sparse())):
        assert public(graph) == (
            "cut_value edges from_grid from_offsets from_sparse mask n_edges n_nodes ncut_value "
            "shape to_grid to_sparse with_weights"
        )
    assert grid.edges()._fields == ("first", "second", "weights")
    assert repr(grid) == "<Graph: 6×8 nodes, 82 edges>"


def test_every_model_shows_the_same_names():
    single_level = tc.learn(IMAGE, IMAGE, basis="channels")
    for model in (tc.load_model("photo"), tc.load_model("paper"), single_level):
        assert public(model) == "alpha converged held_out save"


def test_results():
    assert public(tc.segment(IMAGE).image) == (
        "axes channel_names crs mask origin path pixels shape spacing transform unit"
    )
    result = tc.typical_cut(tc.color_affinity(IMAGE[:1, 3:5]), method="exact")
    assert public(result) == (
        "boundaries confidence converged correlations cut eigenvalues eigenvectors image "
        "iterations labels method model n_segments ncut temperature"
    )
    assert repr(result.cut(n_segments=1)) == "<Segmentation: 1 segment of 1×2 by exact>"
    assert public(tc.metrics.compare(IMAGE, IMAGE)) == (
        "as_dict boundary_f boundary_precision boundary_recall covering instance_f1 "
        "instance_precision instance_recall pri vi vi_merge vi_split"
    )
    assert public(tc.metrics.evaluate([IMAGE], [IMAGE])) == (
        "best_common best_levels best_per_image by_image by_level levels"
    )


def test_the_command_has_the_names_of_the_library():
    own = {
        "segment": "inputs output redo level boundaries mean_colors csv rois geojson tiled "
        "scheduler",
        "measure": "images output pair",
        "learn": "output pair",
        "evaluate": "truth no_boundaries csv segment model spacing axes channels pair",
    }
    functions = {
        "segment": tc.segment,
        "measure": tc.measure,
        "learn": tc.learn,
        "evaluate": tc.metrics.evaluate,
    }
    for command, paths in {
        "segment": "a -o b",
        "measure": "a b",
        "learn": "a b -o c",
        "evaluate": "a b",
    }.items():
        names = set(vars(build_parser().parse_args([command, *paths.split()]))) - {"run"}
        assert set(own[command].split()) <= names
        assert names <= {*own[command].split(), *inspect.signature(functions[command]).parameters}
    # The command keeps copies of these, so that `--help` imports nothing slow.
    assert cli.segment._METHODS == METHODS
    assert set(cli.learn._BASES) == set(basis.NAMES)
