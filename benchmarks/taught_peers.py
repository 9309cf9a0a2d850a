"""StarDist and Cellpose 3, trained from scratch on the images that `taught` learns from.

Each trains for MINUTES (15) of processor time on one thread. StarDist needs
`pip install stardist tensorflow`. Cellpose 3 asks for an older NumPy than it needs, so
`pip install --no-deps "cellpose<4" fastremap fill-voids natsort`. PEERS=cellpose runs one alone.
"""

import os
import tempfile
import time

import numpy as np

import typicalcut as tc
from benchmarks.datasets import ObjectSet

_SETS = os.environ.get("SETS", "monuseg axons_sem dsb_mixed").split()
_SECONDS = 60 * float(os.environ.get("MINUTES", "15"))


def normalized(image):
    """Three channels, between the percentiles that both tools' examples use."""
    pixels = np.broadcast_to(np.atleast_3d(image)[..., :3], (*image.shape[:2], 3))
    low, high = np.percentile(pixels, [1, 99.8], axis=(0, 1))
    return ((pixels - low) / np.maximum(high - low, 1e-6)).astype(np.float32)


def stardist(images, truths):
    """As in its training notebook: a grid of 2, flips, turns, gain and noise, tuned thresholds."""
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    from stardist.models import Config2D, StarDist2D

    rng, start = np.random.default_rng(0), time.process_time()

    def augmented(x, y):
        turns, step = rng.integers(4), rng.choice([-1, 1])
        x, y = (np.rot90(array[::step], turns) for array in (x, y))
        noise = rng.normal(0, 0.02 * rng.random(), x.shape)
        return x * rng.uniform(0.6, 2) + rng.uniform(-0.2, 0.2) + noise, y

    class Clock(tf.keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            left = 1 - (time.process_time() - start) / _SECONDS
            self.model.optimizer.learning_rate = 3e-4 * np.clip(left / 0.2, 0.01, 1)
            self.model.stop_training = left <= 0

    side = min(256, *(min(truth.shape) // 16 * 16 for truth in truths))
    config = Config2D(
        grid=(2, 2), n_channel_in=3, train_patch_size=(side, side), train_reduce_lr=None
    )
    model = StarDist2D(config, basedir=None)
    model.prepare_for_training()
    model.callbacks.append(Clock())
    checked = (images[:1], truths[:1])
    model.train(images, truths, checked, augmenter=augmented, epochs=1000, steps_per_epoch=200)
    model.optimize_thresholds(
        images[:4], truths[:4], nms_threshs=[0.3], iou_threshs=[0.5], save_to_json=False
    )
    return lambda image: model.predict_instances(image)[0]


def cellpose(images, truths):
    """With its defaults, but in batches of four, so that its learning rate has steps to fall in."""
    import torch
    from cellpose import models, train

    torch.set_num_threads(1)

    def trained(steps):
        torch.manual_seed(0)
        model, start = models.CellposeModel(nchan=3, mkldnn=False), time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            train.train_seg(
                model.net,
                [np.moveaxis(image, -1, 0) for image in images],
                list(truths),
                n_epochs=steps,
                batch_size=4,
                nimg_per_epoch=4,
                min_train_masks=1,
                normalize=False,
                save_path=folder,
            )
        return model, time.process_time() - start

    trained(1)  # compiles
    step = (trained(7)[1] - trained(1)[1]) / 6
    model, _ = trained(round(_SECONDS / step))
    options = {"diameter": model.net.diam_labels.item(), "channel_axis": -1, "normalize": False}
    return lambda image: model.eval(image, **options)[0]


def typicalcut(images, truths):
    tc.learn(images[0], truths[0], background=0, steps=2)  # loads the kernels
    model = tc.learn(images, truths, background=0, workers=1)
    return lambda image: tc.segment(image, model=model, workers=1).labels


def main():
    rows = []
    for name in _SETS:
        data = ObjectSet(name)
        taught, pairs = data.pairs("teach"), data.pairs("val")
        for peer in (typicalcut, stardist, cellpose):
            if peer.__name__ not in os.environ.get("PEERS", peer.__name__):
                continue
            start, prepared = time.process_time(), np.asarray if peer is typicalcut else normalized
            segment = peer([prepared(image) for image, _ in taught], [t for _, t in taught])
            learned = time.process_time()
            found = [segment(prepared(image)) for image, _ in pairs]
            each = (time.process_time() - learned) / len(pairs)
            figures = f"{data.f1(found, pairs):.3f} | {(learned - start) / 60:.1f} | {each:.2f}"
            rows.append(f"| {name} | {peer.__name__} | {figures} |")
            print(rows[-1], flush=True)
    print("\n### Peers, taught\n\n| Set | Peer | F1 | Minutes | Seconds an image |")
    print("|---|---|---|---|---|", *rows, sep="\n")
