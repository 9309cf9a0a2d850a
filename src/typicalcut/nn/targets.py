"""What a network should predict, given labels. Negative labels are unknown, and 0 is no object."""

from typing import NamedTuple

import numpy as np

from typicalcut.core.adjacency import connected_pieces
from typicalcut.nn.outputs import BASIC_OUTPUTS, OBJECT, REACHES, SCALE_LIMIT, UNIT_RADIUS


class Targets(NamedTuple):
    """Both are float32 of shape (z, y, x, outputs)."""

    values: np.ndarray
    weights: np.ndarray  # in the loss

    @staticmethod
    def joined(*parts: "Targets") -> "Targets":
        return Targets(*(np.concatenate(arrays, axis=3) for arrays in zip(*parts, strict=True)))


def boundary_targets(labels: np.ndarray) -> Targets:
    """For BASIC_OUTPUTS: the share of yes among the people who say anything, and their share.

    `labels` is (people, 1, y, x). A pixel is on a boundary if a neighbour has another label.
    """
    known, marked, objects = np.zeros((3, *labels.shape[1:]), np.uint8)
    axes = -2, -1
    for bit, person in enumerate(labels):
        flag = np.uint8(1 << bit)
        known |= (person >= 0) * flag
        objects |= (person > 0) * flag
        for axis in axes:
            line, marks = person.swapaxes(axis, -1), marked.swapaxes(axis, -1)
            a, b = line[..., :-1], line[..., 1:]
            differ = ((a != b) & ((a | b) >= 0)) * flag
            marks[..., :-1] |= differ
            marks[..., 1:] |= differ
    yes, reached = np.empty((*known.shape, len(BASIC_OUTPUTS)), np.uint8), 0
    for at, reach in enumerate(REACHES):
        for step in range(reached, reach):
            # Alternating crosses and squares grow an octagon, which is nearly a disc.
            source = marked if step % 2 else marked.copy()
            for axis in axes:
                line, marks = source.copy().swapaxes(axis, -1), marked.swapaxes(axis, -1)
                marks[..., :-1] |= line[..., 1:]
                marks[..., 1:] |= line[..., :-1]
        yes[..., at], reached = marked & known, reach
    yes[..., OBJECT] = objects
    asked = np.bitwise_count(known).astype(np.float32)[..., None]
    shares = np.bitwise_count(yes) / np.maximum(asked, 1)
    return Targets(shares, np.repeat(asked / len(labels), len(BASIC_OUTPUTS), 3))


def centre_targets(labels: np.ndarray) -> Targets:
    """For CENTRE_OUTPUTS, from 2D labels. Each connected piece has a centre of its own."""
    pieces, _ = connected_pieces(np.ascontiguousarray(labels, np.int32), labels > 0)
    flat, (y, x) = pieces.ravel().astype(np.intp), np.indices(labels.shape, np.float32)
    areas = np.bincount(flat).clip(1)
    radii = np.sqrt(areas / np.pi).astype(np.float32)
    radius = radii.take(pieces)
    ways = [
        ((np.bincount(flat, place.ravel()) / areas).astype(np.float32).take(pieces) - place)
        / radius
        for place in (y, x)
    ]
    values = np.stack([*np.clip(ways, -2, 2), np.log2(radius / np.float32(UNIT_RADIUS))], axis=-1)
    return Targets(values[None], np.repeat((pieces > 0).astype(np.float32)[None, ..., None], 3, 3))


def scale_targets(widths: np.ndarray) -> Targets:
    """For SCALE_OUTPUTS, from the width of the object nearest to each pixel; 0 if there is none."""
    powers = [(widths / np.float32(limit)) ** 6 for limit in (SCALE_LIMIT, SCALE_LIMIT / 2)]
    values = np.stack([power / (1 + power) for power in powers], axis=-1)[None]
    return Targets(values, np.repeat((widths > 0).astype(np.float32)[None, ..., None], 2, 3))
