"""How many pixels each object's convex hull holds.

As in scikit-image, the hull is that of the middles of the pixels' sides, and holds the pixels whose
centres are in it or on it. In doubled coordinates these are all integers, so every test is exact.
"""

import numpy as np

from typicalcut._numba.cache import helper, kernel
from typicalcut.measuring.objects import Objects, holds, label_of, run_at

_PRIME = 1_000_000_007
_FAR = 2**40


def convex_areas(objects: Objects, ndim: int) -> np.ndarray:
    if ndim == 2:
        return objects.each(_convex_areas, ())
    return objects.each(_convex_volumes, (), objects.volume)


@helper
def _extended(chain: np.ndarray, count: int, y: int, x: int) -> int:
    """Add a point to the side of least x of a convex polygon, and return its number of corners.

    This is Andrew's monotone chain, so y may not fall from one point to the next.
    """
    if count and chain[count - 1, 0] == y:
        if chain[count - 1, 1] <= x:
            return count
        count -= 1
    while count > 1:
        y0, x0 = chain[count - 2, 0], chain[count - 2, 1]
        if (chain[count - 1, 1] - x0) * (y - y0) < (x - x0) * (chain[count - 1, 0] - y0):
            break
        count -= 1
    chain[count, 0], chain[count, 1] = y, x
    return count + 1


@kernel
def hull_corners(runs: np.ndarray) -> np.ndarray:
    """(z, y, x) of the pixels of one object that are corners of their slices' hulls."""
    points, chain = np.empty((2 * len(runs), 3), np.int32), np.empty((len(runs), 2), np.int64)
    found = count = 0
    for sign in (1, -1):
        for at in range(len(runs)):
            z, y, first, last = run_at(runs, at)
            count = _extended(chain, count, y, first if sign > 0 else -last)
            if at + 1 == len(runs) or runs[at + 1, 0] != z:
                for corner in range(count):
                    points[found, 0], points[found, 1] = z, chain[corner, 0]
                    points[found, 2] = sign * chain[corner, 1]
                    found += 1
                count = 0
    return points[:found]


@helper
def _most_runs(bounds: np.ndarray) -> int:
    most = 0
    for k in range(len(bounds) - 1):
        most = max(most, bounds[k + 1] - bounds[k])
    return most


@kernel
def _convex_areas(runs: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    chain = np.empty((3 * _most_runs(bounds), 2), np.int64)
    for k in range(len(out)):
        start, stop = bounds[k], bounds[k + 1]
        area = runs[stop - 1, 1] - runs[start, 1] + 1
        for end, sign in ((2, 1), (3, -1)):  # The right side is the left of the mirror image.
            count = 0
            for at in range(start, stop):
                y, x, beside = runs[at, 1], 2 * sign * runs[at, end], at - sign
                if not (start <= beside < stop and runs[beside, 1] == y):
                    for dy in range(-1, 2):
                        count = _extended(chain, count, 2 * y + dy, x - (dy == 0))
            for corner in range(count - 1):
                y0, x0 = chain[corner, 0], chain[corner, 1]
                rise, run = chain[corner + 1, 0] - y0, chain[corner + 1, 1] - x0
                for y in range(y0 + y0 % 2, y0 + rise, 2):
                    area += -(x0 * rise + run * (y - y0)) // (2 * rise)
        out[k] = area


@kernel
def _convex_volumes(
    runs: np.ndarray, bounds: np.ndarray, volume: np.ndarray, out: np.ndarray
) -> None:
    for k in range(len(out)):
        own = runs[bounds[k] : bounds[k + 1]]
        points = _candidates(own, volume)
        out[k] = _voxels_within(points, _hull(points))


@kernel
def _candidates(runs: np.ndarray, volume: np.ndarray) -> np.ndarray:
    """Four points within the hull that span a tetrahedron, then all that may be its corners."""
    label = label_of(volume, runs, 0) if len(volume) else 0  # The volume only saves time.
    points = np.empty((4 + 12 * len(runs), 3), np.int64)
    for point in range(4):
        for axis in range(3):
            points[point, axis] = 2 * runs[0, axis] + (point == axis + 1)
    chain, found = np.empty((len(runs), 2), np.int64), 4
    for sign in (1, -1):
        count = 0
        for at in range(len(runs)):
            z, y, first, last = run_at(runs, at)
            count = _extended(chain, count, y, first if sign > 0 else -last)
            if at + 1 < len(runs) and runs[at + 1, 0] == z:
                continue
            for corner in range(count):  # of this slice's own hull
                y, x = chain[corner, 0], sign * chain[corner, 1]
                for side in range(6):
                    step = side % 2 * 2 - 1
                    dz, dy, dx = step * (side < 2), step * (2 <= side < 4), step * (side >= 4)
                    if not holds(volume, z + dz, y + dy, x + dx, label):
                        points[found, 0], points[found, 1] = 2 * z + dz, 2 * y + dy
                        points[found, 2] = 2 * x + dx
                        found += 1
            count = 0
    return points[:found]


@helper
def _set_face(faces: np.ndarray, face: int, points: np.ndarray, a: int, b: int, c: int) -> None:
    """A face is its three corners, its outward normal, and that times any of its points."""
    faces[face, 0], faces[face, 1], faces[face, 2], faces[face, 6] = a, b, c, 0
    for axis in range(3):
        i, j = (axis + 1) % 3, (axis + 2) % 3
        normal = (points[b, i] - points[a, i]) * (points[c, j] - points[a, j])
        normal -= (points[b, j] - points[a, j]) * (points[c, i] - points[a, i])
        faces[face, 3 + axis] = normal
        faces[face, 6] += normal * points[a, axis]


@kernel
def _hull(points: np.ndarray) -> np.ndarray:
    """Each point in turn replaces the faces that it sees with a cone to their horizon."""
    faces = np.empty((2 * len(points), 7), np.int64)
    edges = np.empty((6 * len(points), 2), np.int64)
    for face, (a, b, c) in enumerate(((0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3))):
        _set_face(faces, face, points, a, b, c)
    count = 4
    for turn in range(len(points)):
        point = turn * _PRIME % len(points)  # Out of order, most are inside and change nothing.
        z, y, x = points[point, 0], points[point, 1], points[point, 2]
        n_edges = 0
        for face in range(count - 1, -1, -1):
            if faces[face, 3] * z + faces[face, 4] * y + faces[face, 5] * x > faces[face, 6]:
                for corner in range(3):
                    edges[n_edges, 0] = faces[face, corner]
                    edges[n_edges, 1] = faces[face, (corner + 1) % 3]
                    n_edges += 1
                count -= 1
                for field in range(7):
                    faces[face, field] = faces[count, field]
        for edge in range(n_edges):
            a, b = edges[edge, 0], edges[edge, 1]
            for other in range(n_edges):
                if edges[other, 0] == b and edges[other, 1] == a:
                    break
            else:
                _set_face(faces, count, points, a, b, point)
                count += 1
    return faces[:count]


@helper
def _covers(points: np.ndarray, faces: np.ndarray, face: int, z: int, y: int) -> bool:
    """Whether the line along X at (z, y) meets the face."""
    for corner in range(3):
        a, b = faces[face, corner], faces[face, (corner + 1) % 3]
        turn = (points[b, 0] - points[a, 0]) * (y - points[a, 1])
        turn -= (points[b, 1] - points[a, 1]) * (z - points[a, 0])
        if (turn < 0) if faces[face, 5] > 0 else (turn > 0):
            return False
    return True


@kernel
def _voxels_within(points: np.ndarray, faces: np.ndarray) -> int:
    """A row of voxels that meets the hull enters through one face and leaves through another."""
    z0, z1, y0, y1 = _FAR, -_FAR, _FAR, -_FAR
    for point in range(len(points)):
        z0, z1 = min(z0, points[point, 0] // 2), max(z1, points[point, 0] // 2)
        y0, y1 = min(y0, points[point, 1] // 2), max(y1, points[point, 1] // 2)
    met = np.zeros((z1 - z0 + 1, y1 - y0 + 1, 2), np.bool_)
    total = 0
    for face in range(len(faces)):
        a, b, c, along = faces[face, 0], faces[face, 1], faces[face, 2], faces[face, 5]
        if along == 0:
            continue
        leaves = int(along > 0)
        zs = points[a, 0], points[b, 0], points[c, 0]
        ys = points[a, 1], points[b, 1], points[c, 1]
        for z in range((min(zs) + 1) // 2, max(zs) // 2 + 1):
            for y in range((min(ys) + 1) // 2, max(ys) // 2 + 1):
                if not met[z - z0, y - y0, leaves] and _covers(points, faces, face, 2 * z, 2 * y):
                    met[z - z0, y - y0, leaves] = True
                    # Plus the x after the last voxel, or minus that of the first.
                    rest = faces[face, 6] - 2 * (faces[face, 3] * z + faces[face, 4] * y)
                    total += rest // (2 * abs(along)) + leaves
    return total
