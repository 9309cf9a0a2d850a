"""Scores from the contingency table: covering, Rand index, variation of information and F1.

References
----------
Arbeláez, Maire, Fowlkes and Malik, "Contour detection and hierarchical image segmentation", IEEE
TPAMI, 2011.
Meilă, "Comparing clusterings by the variation of information", COLT 2003.
"""

from collections.abc import Sequence

import numpy as np

from typicalcut._numba.cache import kernel
from typicalcut.core.runs import Runs
from typicalcut.metrics.scores import Tally, pooled


def tally_regions(
    result: Runs, people: Sequence[Runs], background: int | None, ignore: int | None
) -> Tally:
    tally = pooled([_against_one(result, person, background, ignore) for person in people])
    # Every image has the same say in these two, however many people labelled it.
    return tally | {name: tally[name] / len(people) for name in ("pri", "vi")}


def _against_one(result: Runs, truth: Runs, background: int | None, ignore: int | None) -> Tally:
    found, true, shared = _overlaps(
        result.lengths, result.segments, truth.lengths, truth.segments, truth.segment_of(ignore)
    )
    found_sizes, true_sizes = np.bincount(found, shared), np.bincount(true, shared)
    found_background, true_background = result.segment_of(background), truth.segment_of(background)
    sizes, backgrounds = (found_sizes, true_sizes), (found_background, true_background)
    best_iou, disagreeing, matched = _agreement(found, true, shared, *sizes, *backgrounds)
    area = shared.sum()
    split, merge = (
        _conditional_entropy(true_sizes[true], shared),
        _conditional_entropy(found_sizes[found], shared),
    )

    found_objects = np.arange(len(found_sizes)) != found_background
    true_objects = np.arange(len(true_sizes)) != true_background
    n_found = np.count_nonzero(found_sizes[found_objects])
    n_true = np.count_nonzero(true_sizes[true_objects])
    return {
        "covering": np.array([(true_sizes * best_iou).sum(), area]),
        "pri": np.array([1 - disagreeing / max(area * (area - 1), 1), 1]),
        "vi": np.array([split / area, merge / area, 1]),
        "instance_f1": np.array([matched, n_found, matched, n_true], float),
    }


def _conditional_entropy(sizes: np.ndarray, shared: np.ndarray) -> float:
    """In bits times pixels: the sum of `shared * log2(sizes / shared)`. It overwrites `sizes`."""
    np.log2(np.divide(sizes, shared, out=sizes), out=sizes)
    return np.multiply(sizes, shared, out=sizes).sum()


@kernel
def _agreement(
    found: np.ndarray,
    true: np.ndarray,
    shared: np.ndarray,
    found_sizes: np.ndarray,
    true_sizes: np.ndarray,
    found_background: int,
    true_background: int,
) -> tuple[np.ndarray, float, int]:
    """Each true segment's best IoU, the ordered pairs of pixels that disagree, and the matches."""
    best_iou, disagreeing, matched = np.zeros(len(true_sizes)), 0.0, 0
    for pair in range(len(shared)):
        a, b = found[pair], true[pair]
        union = found_sizes[a] + true_sizes[b] - shared[pair]
        best_iou[b] = max(best_iou[b], shared[pair] / union)
        disagreeing += shared[pair] * (union - shared[pair])
        # Above one half a segment can have only one partner, so there is nothing to assign.
        matched += (2 * shared[pair] > union) & (a != found_background) & (b != true_background)
    return best_iou, disagreeing, matched


@kernel
def _overlaps(
    found_lengths: np.ndarray,
    found_segments: np.ndarray,
    true_lengths: np.ndarray,
    true_segments: np.ndarray,
    ignored: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of a found and a true segment that overlap, and by how many pixels."""
    # Cut the runs into pieces that are constant in both, and chain each true segment's pieces.
    pieces = np.empty((len(found_lengths) + len(true_lengths), 3), np.int32)
    last_piece = np.full(true_segments.max() + 1, -1, np.int32)
    n_pieces, run, left = 0, -1, 0
    for true_run in range(len(true_lengths)):
        segment, wanted = true_segments[true_run], true_lengths[true_run]
        while wanted:
            if left == 0:
                run += 1
                left = found_lengths[run]
            length = min(left, wanted)
            left, wanted = left - length, wanted - length
            if segment != ignored:
                pieces[n_pieces] = found_segments[run], np.int32(length), last_piece[segment]
                last_piece[segment] = n_pieces
                n_pieces += 1

    found, true = np.empty(n_pieces, np.intp), np.empty(n_pieces, np.intp)
    shared = np.zeros(n_pieces)
    pair_of = np.full(found_segments.max() + 1, -1, np.int32)
    n_pairs = 0
    for segment in range(len(last_piece)):
        first_pair, piece = n_pairs, last_piece[segment]
        while piece >= 0:
            other, length, piece = pieces[piece, 0], pieces[piece, 1], pieces[piece, 2]
            if pair_of[other] < first_pair:
                pair_of[other] = n_pairs
                found[n_pairs], true[n_pairs] = other, segment
                n_pairs += 1
            shared[pair_of[other]] += length
    return found[:n_pairs], true[:n_pairs], shared[:n_pairs]
