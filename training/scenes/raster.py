"""Compiled loops that place shapes and paint them into label images.

A shape is a row of numbers: a star-shaped outline, stretched to an ellipse, drawn out into a
capsule, bent along a sine and rotated. That covers discs, polygons, cells, rods and worms.
"""

import numpy as np
from numba import njit

CY, CX, ANGLE, MAJOR, MINOR, LENGTH, BEND, WAVE, PHASE, OUTLINE, HEIGHT = range(11)
COLUMNS = 11
RAYS = 96


@njit(nogil=True, fastmath=True)
def _overlap(shape: np.ndarray, outline: np.ndarray, labels: np.ndarray, reach: float) -> bool:
    """Whether probes at the share `reach` of the shape's radius meet another object."""
    size = labels.shape[0]
    cos, sin = np.cos(shape[ANGLE]), np.sin(shape[ANGLE])
    stations = 1 + int(1.5 * shape[LENGTH] / shape[MINOR])
    for k in range(17 + 2 * stations):
        x = y = 0.0
        if 0 < k <= 16:
            ray = (k - 1) * RAYS // 16
            turn = 2 * np.pi * ray / RAYS - np.pi
            x = np.cos(turn) * outline[ray] * shape[MAJOR] * reach
            y = np.sin(turn) * outline[ray] * shape[MINOR] * reach
            x += shape[LENGTH] if x > 0 else -shape[LENGTH]
        elif k > 16:
            x = shape[LENGTH] * ((k - 16.5) / stations - 1)
            y = shape[MINOR] * reach * (0.8 if k % 2 else -0.8)
        y += shape[BEND] * np.sin(shape[WAVE] * x + shape[PHASE])
        i = int(shape[CY] + x * sin + y * cos + 0.5)
        j = int(shape[CX] + x * cos - y * sin + 0.5)
        if 0 <= i < size and 0 <= j < size and labels[i, j] > 0:
            return True
    return False


@njit(nogil=True, fastmath=True)
def _paint(
    shape: np.ndarray,
    outline: np.ndarray,
    label: int,
    labels: np.ndarray,
    maps: np.ndarray,
    margin: float,
) -> int:
    """Paint one shape where it is the highest, and return the area that it newly covers."""
    size = labels.shape[0]
    cos, sin = np.cos(shape[ANGLE]), np.sin(shape[ANGLE])
    major, minor, length = shape[MAJOR], shape[MINOR], shape[LENGTH]
    widest = outline[RAYS + 1]
    along = length + major * widest + margin
    across = (minor * widest + margin) * (1 + shape[BEND] * shape[WAVE]) + shape[BEND]
    dy = min(abs(sin) * along + abs(cos) * across, max(along, across) + length + shape[BEND]) + 1
    dx = min(abs(cos) * along + abs(sin) * across, max(along, across) + length + shape[BEND]) + 1
    area = 0
    for i in range(max(0, int(shape[CY] - dy)), min(size, int(shape[CY] + dy) + 1)):
        for j in range(max(0, int(shape[CX] - dx)), min(size, int(shape[CX] + dx) + 1)):
            x = (j - shape[CX]) * cos + (i - shape[CY]) * sin
            y = (i - shape[CY]) * cos - (j - shape[CX]) * sin
            if abs(x) > along or abs(y) > across:
                continue
            if shape[BEND] > 0:
                phase = shape[WAVE] * x + shape[PHASE]
                slope = shape[BEND] * shape[WAVE] * np.cos(phase)
                y = (y - shape[BEND] * np.sin(phase)) / np.sqrt(1 + slope * slope)
            cap = x - min(max(x, -length), length)
            u, v = cap / major, y / minor
            rho = np.sqrt(u * u + v * v)
            if rho > widest + margin / minor:
                continue
            ray = min(max((np.arctan2(v, u) / np.pi + 1) * RAYS / 2, 0.0), RAYS - 1e-3)
            k = int(ray)
            rho /= outline[k] + (outline[k + 1] - outline[k]) * (ray - k)
            if rho <= 1:
                maps[4, i, j] += 1
                score = (1 - rho) * minor + shape[HEIGHT]
            else:
                score = np.sqrt(cap * cap + y * y) * (1 / rho - 1)
            if score > maps[0, i, j] and score >= -margin:
                if rho <= 1:
                    area += labels[i, j] <= 0
                # Claims beyond the outline are negative, so that they block no later shape.
                labels[i, j] = label if rho <= 1 else -label
                maps[0, i, j] = score
                maps[1, i, j] = rho
                maps[2, i, j] = x / (major + length)
                maps[3, i, j] = v
    return area


@njit(nogil=True)
def place(
    shapes: np.ndarray,
    outlines: np.ndarray,
    moves: np.ndarray,
    labels: np.ndarray,
    maps: np.ndarray,
    reach: float,
    cover: float,
    margin: float,
) -> np.ndarray:
    """Paint the shapes that fit until the share `cover` is covered, and say which they were.

    A row of `moves` is a parent (a share of those placed, or negative for none), a direction,
    and whether to align with the parent. A child slides out of its parent until it fits, which
    grows clumps and chains. `maps` receives score, rho, u, v and the number of layers.
    """
    size = labels.shape[0]
    placed = np.zeros(len(shapes), np.int64)
    count = area = 0
    for k in range(len(shapes)):
        shape = shapes[k]
        outline = outlines[int(shape[OUTLINE])]
        fits = False
        if moves[k, 0] >= 0 and count > 0:
            parent = shapes[placed[int(moves[k, 0] * count)]]
            direction = parent[ANGLE] + moves[k, 1]
            if moves[k, 2] > 0:
                shape[ANGLE] = parent[ANGLE] + 0.25 * np.sin(97 * shape[ANGLE])
            far = 1.3 * (parent[MAJOR] + parent[LENGTH] + shape[MAJOR] + shape[LENGTH])
            distance = parent[MINOR] + 0.3 * shape[MINOR]
            while distance < far and not fits:
                shape[CY] = parent[CY] + distance * np.sin(direction)
                shape[CX] = parent[CX] + distance * np.cos(direction)
                fits = not _overlap(shape, outline, labels, reach)
                distance += max(0.7, 0.15 * shape[MINOR])
            if max(abs(shape[CY] - size / 2), abs(shape[CX] - size / 2)) > size / 2 + shape[MINOR]:
                fits = False
        else:
            fits = reach == 0 or not _overlap(shape, outline, labels, reach)
        if fits:
            placed[count] = k
            count += 1
            area += _paint(shape, outline, count, labels, maps, margin)
            if area > cover * size * size:
                break
    return placed[:count]


@njit(nogil=True)
def strays(labels: np.ndarray, smallest: int) -> np.ndarray:
    """Pixels outside the largest connected piece of their label, or in too small a piece."""
    size = labels.shape[0]
    pieces = np.zeros((size, size), np.int32)
    queue = np.zeros(size * size, np.int32)
    best = np.zeros(labels.max() + 2, np.int32)
    areas = np.zeros(len(best), np.int32)
    for start in range(size * size):
        label = labels[start // size, start % size]
        if label <= 0 or pieces[start // size, start % size]:
            continue
        pieces[start // size, start % size] = start + 1
        queue[0], head, tail = start, 0, 1
        while head < tail:
            y, x = queue[head] // size, queue[head] % size
            head += 1
            for i in range(max(y - 1, 0), min(y + 2, size)):
                for j in range(max(x - 1, 0), min(x + 2, size)):
                    if labels[i, j] == label and not pieces[i, j]:
                        pieces[i, j] = start + 1
                        queue[tail] = i * size + j
                        tail += 1
        if tail >= smallest and tail > areas[label]:
            best[label], areas[label] = start + 1, tail
    result = np.zeros((size, size), np.bool_)
    for i in range(size):
        for j in range(size):
            result[i, j] = labels[i, j] > 0 and pieces[i, j] != best[labels[i, j]]
    return result
