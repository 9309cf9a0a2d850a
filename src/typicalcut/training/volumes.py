"""Learn segments that fill a volume, such as neurons, with a small 3D U-Net from scratch.

On such volumes it does far better than the 2D network of the `objects` model on their sections.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from typicalcut._numba.threads import run_all
from typicalcut.agglomeration.columns import PLAIN_FEATURES
from typicalcut.agglomeration.merging import Agglomeration, Inference
from typicalcut.agglomeration.superpixels import Oversegmentation
from typicalcut.agglomeration.training import Recipe, information_kinship
from typicalcut.core.wording import Report
from typicalcut.models.model import MARGINS, Layout
from typicalcut.models.staged import StagedModel
from typicalcut.nn.augmentation import Scene, Variation, random_patch
from typicalcut.nn.prediction import SinglePass
from typicalcut.preprocessing.normalization import Normalizer, normalized
from typicalcut.training.examples import Example, require_boundary
from typicalcut.training.fine_tuning import without_gaps
from typicalcut.training.from_scratch import Schedule, train, untrained
from typicalcut.training.validation import Trial, halves, validate, with_level

VOLUME_STEPS = 700
_FEWEST_USEFUL_STEPS = 120
_DECAY = 0.05
_TISSUE = Variation(turns=True, zoom=1.2, gain=1.5, tint=1.1, gamma=1.4, blur=1.5, noise=12, grey=0)
_PATCH, _VIEW = 48, 64  # sides, in the smallest spacing


def learn_volumes(
    examples: Sequence[Example],
    spacing: tuple[float, ...],
    steps: int,
    workers: int,
    report: Report,
) -> StagedModel:
    pairs = [
        (picture, without_gaps(labels, background=False))
        for example in examples
        for picture in [normalized(replace(example.picture, spacing=spacing), "soft-stretch")]
        for labels in example.labellings
        if labels.max() >= 0
    ]
    require_boundary([labels for _, labels in pairs])
    scenes = [Scene(picture.pixels, labels[None]) for picture, labels in pairs]
    start, parts = untrained(scenes, spacing), halves([labels for _, labels in pairs])
    if not parts:
        return _trained(start, scenes, steps, workers, report)

    def fold(half: int) -> StagedModel:
        def told(line: str) -> None:
            if half == 0:  # The folds run side by side, and one speaks for both.
                report(f"cross-validating, {line}")

        taught = [Scene(scenes[at].pixels, labels[None]) for at, labels in parts[half]]
        fold_steps = max(steps // 3, min(steps, _FEWEST_USEFUL_STEPS))
        return _trained(start, taught, fold_steps, max(1, workers // 2), told)

    folds = run_all(fold, range(2), workers)
    unseen = [[(pairs[at][0], labels) for at, labels in part] for part in parts[::-1]]
    validation = validate(folds[0], Trial.all(folds, unseen, workers))
    assert isinstance(folds[0].predictor, SinglePass)
    model = _trained(folds[0].predictor, scenes, steps, workers, report)
    # The final model is surer than the folds, so their level is only followed half way.
    return with_level(replace(model, held_out=validation.scores), (0.5 + validation.level) / 2)


def _trained(
    start: SinglePass, scenes: list[Scene], steps: int, workers: int, report: Report
) -> StagedModel:
    channels, spacing = start.network.architecture[:2]
    shares = np.sqrt([np.count_nonzero(scene.labels >= 0) for scene in scenes])

    def draw(side: int, rng: np.random.Generator) -> Scene:
        depth, height, width = (max(4, 2 * round(side / size / 2)) for size in spacing)
        scene = scenes[rng.choice(len(scenes), p=shares / shares.sum())]
        for _ in range(20):  # Partial labels leave many patches with nothing to learn.
            patch = random_patch(scene, (depth, height, width), spacing, _TISSUE, rng)
            if 4 * np.count_nonzero(patch.labels >= 0) > patch.labels.size:
                break
        return patch

    schedule = Schedule(
        lambda rng: draw(_PATCH, rng),
        steps,
        _DECAY,
        lambda number: draw(_VIEW, np.random.default_rng(number)),
        max(2, steps // 25),
        Recipe(PLAIN_FEATURES, information_kinship),
    )
    ways = [Oversegmentation(None, follows) for follows in (False, True)]
    predictor, oversegmentation, classifier = train(start, ways, schedule, workers, report)
    return StagedModel(
        layout=Layout(3, channels, spacing),
        normalizer=Normalizer("soft-stretch"),
        predictor=predictor,
        oversegmentation=oversegmentation,
        classifier=classifier,
        agglomeration=Agglomeration(Inference()),
        margin=MARGINS[3],
    )
