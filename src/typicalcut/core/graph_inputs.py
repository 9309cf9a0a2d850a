"""Check the arrays and matrices that users make graphs from, and copy them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from typicalcut.core.checks import boolean_mask, node_shape, real_array, whole_number
from typicalcut.core.edges import Edges, Offset, axis_offsets, edges_present, ends

_SUREST = 1e-4  # probabilities stay this far from 0 and 1, where log-odds are infinite
LOG_ODDS_STEP = np.float32(1 / 3500)  # 16 bits of these reach the log-odds of _SUREST
_CHUNK_NODES = 1 << 16
_ASYMMETRY = 1e-5

Grid = tuple[np.ndarray, Sequence[Offset], np.ndarray | None]  # planes, offsets and mask


def grid_from_axes(weights: Sequence[ArrayLike], mask: ArrayLike | None) -> Grid:
    arrays = [real_array("weights", array) for array in weights]
    shapes = [array.shape for array in arrays]
    ndim = len(arrays)
    if ndim not in (2, 3) or any(array.ndim != ndim for array in arrays):
        raise ValueError(f"weights must be two 2D or three 3D arrays, not shapes {shapes}")
    shape = node_shape("the grid", (shapes[0][0] + 1, *shapes[0][1:]))
    offsets = axis_offsets(ndim)
    expected = [tuple(np.subtract(shape, offset).tolist()) for offset in offsets]
    if shapes != expected:
        raise ValueError(
            f"weights have shapes {shapes}, but each must be one shorter than the grid "
            f"along its own axis, as in {expected}"
        )
    planes = np.zeros((ndim, *shape), _weight_type(*arrays))
    for plane, array, offset in zip(planes, arrays, offsets, strict=True):
        plane[ends(shape, offset)[0]] = array
    keep = boolean_mask(mask, shape)
    if keep is not None:
        planes[~edges_present(shape, offsets, keep)] = 0
    _require_finite(planes)
    return planes, offsets, keep


def grid_from_offsets(
    values: ArrayLike, offsets: Sequence[Sequence[int]], meaning: str, mask: ArrayLike | None
) -> Grid:
    """Probabilities become log-odds, as 16-bit multiples of LOG_ODDS_STEP."""
    if meaning not in ("same", "boundary", "weight"):
        raise ValueError(f"meaning must be 'same', 'boundary' or 'weight', not {meaning!r}")
    array = real_array("values", values)
    if array.ndim not in (3, 4):
        raise ValueError(f"values must be (C, Y, X) or (C, Z, Y, X), not of shape {array.shape}")
    shape = node_shape("values", array.shape[1:])
    steps = _checked_offsets(offsets, array.shape)
    keep = boolean_mask(mask, shape)
    planes = np.zeros(array.shape, _weight_type(array) if meaning == "weight" else np.int16)
    rows = max(1, _CHUNK_NODES // math.prod(shape[1:]))
    for plane, given, offset in zip(planes, array, steps, strict=True):
        present = edges_present(shape, [offset], keep)[0]
        for start in range(0, shape[0], rows):
            at = slice(start, start + rows)
            chunk = np.where(present[at], given[at], 0).astype(_weight_type(array), copy=False)
            _require_finite(chunk)
            plane[at] = chunk if meaning == "weight" else _log_odds(chunk, meaning) * present[at]
    return planes, steps, keep


def _checked_offsets(offsets: Sequence[Sequence[int]], shape: tuple[int, ...]) -> list[Offset]:
    channels, ndim = shape[0], len(shape) - 1
    if not len(offsets) == channels > 0 or any(np.shape(step) != (ndim,) for step in offsets):
        raise ValueError(f"values of shape {shape} need {channels} offsets of {ndim} numbers each")
    steps: list[Offset] = []
    for offset in offsets:
        step = tuple(whole_number("an offset", along, minimum=-(2**31)) for along in offset)
        if not any(step):
            raise ValueError(f"the offset {step} joins each node to itself")
        if step in steps or tuple(-along for along in step) in steps:
            raise ValueError(f"the offset {step} gives the same edges as an earlier one")
        steps.append(step)
    return steps


def _log_odds(values: np.ndarray, meaning: str) -> np.ndarray:
    """The log-odds of sharing a segment, in whole steps."""
    low, high = values.min(), values.max()
    if low < -_SUREST or high > 1 + _SUREST:
        raise ValueError(
            f"meaning={meaning!r} needs probabilities from 0 to 1, but one value is "
            f"{low if low < -_SUREST else high:g}; scale them, or pass log-odds with "
            "meaning='weight'"
        )
    p = values.clip(_SUREST, 1 - _SUREST)
    return np.rint(np.log(p / (1 - p)) / (LOG_ODDS_STEP if meaning == "same" else -LOG_ODDS_STEP))


def edges_from_matrix(matrix: Any, shape: Sequence[int] | None) -> tuple[Edges, tuple[int, ...]]:
    from scipy import sparse

    if not sparse.issparse(matrix):
        matrix = real_array("matrix", matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"matrix must be square, but has shape {matrix.shape}")
    (size,) = node_shape("matrix", matrix.shape[:1])
    if shape is not None and np.shape(shape) not in ((1,), (2,), (3,)):
        raise ValueError(f"shape must be a tuple of one to three lengths, not {shape!r}")
    layout = (size,) if shape is None else tuple(whole_number("shape", n, minimum=1) for n in shape)
    if math.prod(layout) != size:
        raise ValueError(f"shape must hold {size:,} nodes, not {layout}")
    kind = _weight_type(real_array("matrix", np.empty(0, matrix.dtype)))
    rows = sparse.csr_array(matrix, dtype=kind, copy=True)
    rows.sum_duplicates()
    _require_finite(rows.data)
    _require_symmetric(rows)
    rows.eliminate_zeros()
    upper = sparse.triu(rows, k=1, format="coo")
    return Edges(upper.row.astype(np.int32), upper.col.astype(np.int32), upper.data), layout


def _require_symmetric(rows: Any) -> None:
    mirror = rows.T.tocsr()
    parts = ("indptr", "indices", "data")
    if all(np.array_equal(getattr(rows, part), getattr(mirror, part)) for part in parts):
        return
    # Each pair is judged by its own size, since weights may span many orders of magnitude.
    uneven = abs(rows - mirror) > _ASYMMETRY * abs(rows)
    if uneven.nnz:
        i, j = (int(nodes[0]) for nodes in uneven.nonzero())
        raise ValueError(
            f"matrix must be symmetric, but [{i}, {j}] is {rows[i, j]:g} and [{j}, {i}] is "
            f"{rows[j, i]:g}; (matrix + matrix.T) / 2 makes it so"
        )


def checked_weights(weights: ArrayLike, n_edges: int) -> np.ndarray:
    array = real_array("weights", weights)
    if array.shape != (n_edges,):
        raise ValueError(f"weights must have shape ({n_edges},), not {array.shape}")
    _require_finite(array)
    return array.astype(_weight_type(array))


def _weight_type(*arrays: np.ndarray) -> type[np.floating]:
    return np.float32 if np.result_type(*arrays, np.float32) == np.float32 else np.float64


def _require_finite(weights: np.ndarray) -> None:
    if weights.size and not np.isfinite([weights.min(), weights.max()]).all():
        raise ValueError("weights must be finite, but some are NaN or infinite")
