"""Products of tall, thin matrices that are stored as panels.

A panel is a float32 array of shape (nodes, LANES): sixteen vectors that are worked on together.
"""

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut._numba.simd import LANES, load, store
from typicalcut.cuts.spectral.coarsening import Level, laplacian_row

_ROWS = 64  # float32 sums stay this short


@kernel
def residuals(level: Level, panel: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """(D - W) y - λ masses y, for each vector y of the panel and its value λ."""
    for node in range(len(panel)):
        expected = load(panel, node * LANES) * load(values, 0) * level.masses[node]
        store(out, node * LANES, laplacian_row(level, panel, node) - expected)


@kernel
def rayleigh_quotients(level: Level, panel: np.ndarray) -> np.ndarray:
    """yᵀ (D - W) y / yᵀ masses y for each vector y of the panel, from sums of squares only."""
    terms, sums = np.empty((2, LANES), np.float32), np.zeros((2, LANES))
    for node in range(len(panel)):
        own = load(panel, node * LANES)
        energy = own * 0
        for entry in range(level.starts[node], level.middles[node]):
            step = own - load(panel, level.neighbours[np.uint64(entry)] * LANES)
            energy = energy + step * level.weights[np.uint64(entry)] * step
        store(terms, 0, energy)
        store(terms, LANES, own * level.masses[node] * own)
        for lane in range(LANES):
            sums[0, lane] += terms[0, lane]
            sums[1, lane] += terms[1, lane]
    for lane in range(LANES):
        sums[0, lane] /= sums[1, lane]
    return sums[0]


def inner_products(
    level: Level, panels: np.ndarray, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """These rows' share of Sᵀ (D - W) S and Sᵀ masses S (lower triangles), and of Sᵀ masses."""
    blocks, sums = _product_blocks(level, panels, start, stop)
    blocks = blocks.reshape(len(panels), len(panels), 2, LANES, LANES)
    energy, mass = blocks.transpose(2, 1, 3, 0, 4).reshape(2, len(sums), len(sums))
    return energy, mass, sums


@kernel
def _product_blocks(
    level: Level, panels: np.ndarray, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray]:
    images, block = np.empty((_ROWS, 2, LANES), np.float32), np.empty(2 * LANES**2, np.float32)
    blocks, sums = np.zeros((len(panels), len(panels), len(block))), np.zeros(len(panels) * LANES)
    for top in range(start, stop, _ROWS):
        rows = min(_ROWS, stop - top)
        for right in range(len(panels)):
            panel = panels[right]
            total = load(panel, 0) * 0
            for row in range(rows):
                weighted = load(panel, (top + row) * LANES) * level.masses[top + row]
                total = total + weighted
                store(images, 2 * row * LANES, laplacian_row(level, panel, top + row))
                store(images, (2 * row + 1) * LANES, weighted)
            store(block, 0, total)
            for lane in range(LANES):
                sums[right * LANES + lane] += block[lane]
            for left in range(right, len(panels)):
                _multiply_transposed(panels[left, top : top + rows], images, block)
                for at in range(len(block)):
                    blocks[right, left, at] += block[at]
    return blocks, sums


@helper
def _multiply_transposed(left: np.ndarray, images: np.ndarray, out: np.ndarray) -> None:
    """`out[k] = left.T @ images[:, k]` for k = 0 and 1, with eight sums kept in registers."""
    for i in range(0, LANES, 4):
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = load(images, 0) * 0
        for row in range(len(left)):
            a, b, x = load(images, 2 * row * LANES), load(images, (2 * row + 1) * LANES), left[row]
            a0, a1, a2, a3 = a0 + a * x[i], a1 + a * x[i + 1], a2 + a * x[i + 2], a3 + a * x[i + 3]
            b0, b1, b2, b3 = b0 + b * x[i], b1 + b * x[i + 1], b2 + b * x[i + 2], b3 + b * x[i + 3]
        for k, total in enumerate((a0, a1, a2, a3, b0, b1, b2, b3)):
            store(out, (k // 4 * LANES + i + k % 4) * LANES, total)


@kernel
def recombine(
    panels: np.ndarray, mix: np.ndarray, offsets: np.ndarray, start: int, stop: int
) -> None:
    """In these rows, replace the thirds [X, W, P] by X' = [X, W, P] @ mix and P' = its W, P part.

    `offsets[0]` is then taken from X' and `offsets[1]` from P'.
    """
    third, width = len(panels) // 3, mix.shape[1]
    new = np.empty((2, third, _ROWS, LANES), np.float32)
    for top in range(start, stop, _ROWS):
        rows = min(_ROWS, stop - top)
        new[:] = 0
        for source in range(len(panels)):
            for target in range(third):
                corner = source * LANES * width + target * LANES
                out = new[0 if source < third else 1, target]
                _add_product(panels[source, top : top + rows], mix, corner, out)
        for target in range(third):
            vectors, steps = panels[target], panels[2 * third + target]
            kept, moved = new[0, target], new[1, target]
            for row in range(rows):
                at, step = (top + row) * LANES, load(moved, row * LANES)
                store(vectors, at, load(kept, row * LANES) + step - load(offsets, target * LANES))
                store(steps, at, step - load(offsets, width + target * LANES))


@helper
def _add_product(left: np.ndarray, mix: np.ndarray, corner: int, out: np.ndarray) -> None:
    """Add `left` times the square block of `mix` that starts at the flat position `corner`."""
    width = mix.shape[1]
    for i in range(0, LANES, 4):
        at = corner + i * width
        a, b = load(mix, at), load(mix, at + width)
        c, d = load(mix, at + 2 * width), load(mix, at + 3 * width)
        for row in range(len(left)):
            x = left[row]
            total = (a * x[i] + b * x[i + 1]) + (c * x[i + 2] + d * x[i + 3])
            store(out, row * LANES, load(out, row * LANES) + total)


@kernel
def unpack(panels: np.ndarray, chosen: np.ndarray, scale: float, vectors: np.ndarray) -> None:
    """Copy the panels' chosen vectors, scaled, into the rows of `vectors`."""
    size = vectors.shape[1]
    for top in range(0, size, _ROWS):
        for index in range(len(vectors)):
            panel, lane = panels[chosen[index] // LANES], chosen[index] % LANES
            for node in range(top, min(top + _ROWS, size)):
                vectors[index, np.uint32(node)] = scale * panel[np.uint32(node), lane]
