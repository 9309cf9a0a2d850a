"""`python -m training.objects DATA`. If it is stopped, the same command goes on from there."""

import argparse
from dataclasses import replace
from pathlib import Path

from training.objects.classifier import Examples, train_edge_classifier
from training.objects.network import train_network
from training.objects.scorer import train_scorer
from typicalcut._numba.blas import one_blas_thread
from typicalcut._numba.threads import resolve_workers
from typicalcut.agglomeration.merging import Agglomeration, Inference
from typicalcut.agglomeration.superpixels import Foreground, Oversegmentation
from typicalcut.models.files.layers import as_stored
from typicalcut.models.loading import DATA
from typicalcut.models.model import Layout
from typicalcut.models.staged import StagedModel
from typicalcut.nn.pyramid import Pyramid
from typicalcut.nn.unet import UNet
from typicalcut.preprocessing.normalization import Normalizer
from typicalcut.training.patches import LEVELS

STEPS = 24_000
_STEPS_PER_EXAMPLE = 60
OVERSEGMENTATION = Oversegmentation(Foreground(min_size=8, sureness=0.5), follows_steps=False)


def completed(network: UNet, data: Path, count: int, workers: int) -> StagedModel:
    """The network with the stages after it, each trained on `count` examples a round."""
    predictor = Pyramid(network._replace(layers=as_stored(network.layers)), LEVELS, slab=2)
    examples = Examples(data, predictor, OVERSEGMENTATION)
    classifier = train_edge_classifier(examples, count, workers)
    model = StagedModel(
        layout=Layout(),
        normalizer=Normalizer("z-score"),
        predictor=predictor,
        oversegmentation=OVERSEGMENTATION,
        classifier=replace(classifier, layers=as_stored(classifier.layers)),
        agglomeration=Agglomeration(Inference()),
        margin=128,
    )
    return replace(model, scorer=train_scorer(model, examples, 2 * count, workers))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds objects/")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--checkpoints", type=Path, default=Path("build/objects"))
    parser.add_argument("--output", type=Path, default=DATA / "objects.json")
    options, workers = parser.parse_args(), resolve_workers(None)
    options.checkpoints.mkdir(parents=True, exist_ok=True)
    with one_blas_thread():
        network = train_network(options.data, options.checkpoints, options.steps, workers)
        count = max(2, options.steps // _STEPS_PER_EXAMPLE)
        completed(network, options.data, count, workers).save(options.output)
