"""Slow, obvious versions of the numerics, to test the fast ones against."""

import itertools

import numpy as np

import typicalcut as tc


def random_grid(shape, low=0.0, high=2.0, seed=0, mask=None):
    rng = np.random.default_rng(seed)
    shapes = np.array(shape) - np.eye(len(shape), dtype=int)
    return tc.Graph.from_grid([rng.uniform(low, high, size) for size in shapes], mask=mask)


def enumerated_correlations(graph, temperature, q):
    """p(i, j) for each edge, by summing over every assignment of states."""
    first, second, weights = graph.edges()
    states = np.array(list(itertools.product(range(q), repeat=graph.n_nodes)), np.int8)
    same = states[:, first] == states[:, second]
    log_weight = same @ weights / temperature
    probability = np.exp(log_weight - log_weight.max())
    return probability @ same / probability.sum()


def matrix_gbp(graph, temperature, q, sweeps):
    """The paper's updates with a q×q matrix for each message. Returns p(i, j) for each edge."""
    height, width = graph.shape
    potentials = {
        (int(i), int(j)): np.where(np.eye(q), 1.0, np.exp(-weight / temperature))
        for i, j, weight in zip(*graph.edges(), strict=True)
    }
    squares = []
    for row, column in itertools.product(range(height - 1), range(width - 1)):
        a = row * width + column
        ring = [a, a + 1, a + width + 1, a + width]
        sides = [tuple(sorted((ring[k], ring[(k + 1) % 4]))) for k in range(4)]
        if all(side in potentials for side in sides):
            squares.append(sides)
    inbox = {pair: {} for pair in potentials}

    def product(pair, without=None):
        others = [message for square, message in inbox[pair].items() if square != without]
        return np.prod([potentials[pair], *others], axis=0)

    for _ in range(sweeps):
        fresh = {pair: {} for pair in potentials}
        for square, sides in enumerate(squares):
            for k, side in enumerate(sides):
                x, y, z = (product(sides[(k + turn) % 4], square) for turn in (1, 2, 3))
                message = x @ y @ z  # sums over the two pixels opposite this side
                # Rounding would break the symmetry between states, and the loops amplify that.
                same = np.eye(q, dtype=bool)
                message = np.where(same, message[same].mean(), message[~same].mean())
                fresh[side][square] = message / message.sum()
        inbox = fresh
    return np.array([np.trace(product(pair)) / product(pair).sum() for pair in potentials])


def flood_labels(graph, joined):
    """Components of the edges where `joined` holds, numbered in scan order; 0 where masked."""
    first, second, _ = graph.edges()
    neighbours = [[] for _ in range(graph.n_nodes)]
    for i, j in zip(first[joined], second[joined], strict=True):
        neighbours[i].append(j)
        neighbours[j].append(i)
    labels = np.zeros(graph.n_nodes, int)
    for seed in range(graph.n_nodes):
        if labels[seed] or (graph.mask is not None and not graph.mask.flat[seed]):
            continue
        stack, label = [seed], labels.max() + 1
        while stack:
            node = stack.pop()
            labels[node] = label
            stack += [other for other in neighbours[node] if not labels[other]]
    return labels.reshape(graph.shape)


def p_of(result):
    return result.correlations.edges().weights


def is_nested(fine, coarse):
    pairs = np.unique(np.stack([fine.ravel(), coarse.ravel()]), axis=1)
    return pairs.shape[1] == len(np.unique(fine))


def in_scan_order(labels):
    values, firsts = np.unique(labels[labels > 0], return_index=True)
    return np.array_equal(values, np.arange(1, len(values) + 1)) and (np.diff(firsts) > 0).all()
