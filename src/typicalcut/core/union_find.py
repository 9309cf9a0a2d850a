"""The one union-find. Its state is an int32 array of parents, which `reset` fills."""

import numpy as np

from typicalcut._numba.cache import helper, kernel


@helper
def find(parent: np.ndarray, node: int) -> int:
    """The root of `node`'s set. Unsigned indices spare Numba its check for negative ones."""
    at = np.uint32(node)
    while parent[at] != at:
        parent[at] = parent[np.uint32(parent[at])]
        at = np.uint32(parent[at])
    return np.int32(at)  # type: ignore[return-value]


@helper
def unite(parent: np.ndarray, a: int, b: int) -> int:
    """Join two sets and return the root, which is always the smallest member."""
    a, b = find(parent, a), find(parent, b)
    parent[np.uint32(max(a, b))] = min(a, b)
    return min(a, b)


@helper
def reset(parent: np.ndarray) -> None:
    for node in range(len(parent)):
        parent[node] = node


@helper
def number_sets(parent: np.ndarray) -> int:
    """Replace each entry by its set's number, from 0 in order of first member; return the count."""
    count = 0
    for node in range(len(parent)):
        is_root = parent[node] == node
        inherited = parent[np.uint32(parent[node])]
        parent[node] = count if is_root else inherited
        count += is_root
    return count


@helper
def pool_sizes(sizes: np.ndarray, numbers: np.ndarray) -> None:
    """In place, turn the sizes of members into those of the sets from `number_sets`."""
    for member in range(len(numbers)):
        size, sizes[member] = sizes[member], 0
        sizes[np.uint32(numbers[member])] += size


@kernel
def join_pairs(size: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the sets into which the pairs join `range(size)`, from 0 in order of first member."""
    parent = np.empty(size, np.int32)
    reset(parent)
    for pair in range(len(first)):
        unite(parent, first[pair], second[pair])
    number_sets(parent)
    return parent
