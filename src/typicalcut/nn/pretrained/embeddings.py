"""Short vectors that keep the distances between one photo's tokens.

Their axes are the photo's own, so only distances mean anything. A model that sees no more than
those cannot learn its few hundred photos by heart.
"""

import numpy as np

from typicalcut.nn.features import EMBEDDING_WIDTH

_AXES = EMBEDDING_WIDTH - 1
_REACH = 0.2  # the cosine distance at which an affinity has fallen by e
_BLURS = (0, 1.2, 3)  # in blocks


def principal(views: list[np.ndarray]) -> list[np.ndarray]:
    """Each view's vectors along the main axes of them all."""
    tokens = np.concatenate([view.reshape(-1, view.shape[-1]) for view in views])
    centre = tokens.mean(axis=0)
    tokens -= centre
    axes = _leading(tokens.T @ tokens)[1]
    return [(view - centre) @ axes for view in views]


def spectral(embedding: np.ndarray) -> np.ndarray:
    """The eigenvectors of the normalized cut, in which whole objects draw together."""
    blocks = _unit(embedding)
    affinities = np.exp((blocks @ blocks[::2, ::2].reshape(-1, _AXES).T - 1) / _REACH)
    among = affinities[::2, ::2].reshape(-1, affinities.shape[-1])
    roots = np.sqrt(among.sum(axis=1))
    constant = roots / np.linalg.norm(roots)
    values, vectors = _leading(among / np.outer(roots, roots) - np.outer(constant, constant))
    vectors *= np.linalg.norm(roots) / roots[:, None] / np.sqrt(1.02 - values)
    # One step of the random walk carries them from the sampled blocks to all.
    return _unit(affinities @ vectors / affinities.sum(axis=-1, keepdims=True))


def changes(embedding: np.ndarray) -> np.ndarray:
    """How fast the vectors change at each block, at each of a few scales."""
    from scipy.ndimage import gaussian_filter  # slow to import, and `photo` does without

    found = []
    for blur in _BLURS:
        smooth = gaussian_filter(embedding, blur, mode="mirror", axes=(0, 1))
        squares = sum(np.square(slope).sum(axis=-1) for slope in np.gradient(smooth, axis=(0, 1)))
        found.append(np.sqrt(squares) * np.float32(8 + 4 * blur) - 1)
    return np.dstack(found)


def with_squares(embedding: np.ndarray) -> np.ndarray:
    """The vectors, each followed by its squared length, so that their sums give a spread."""
    return np.dstack([embedding, np.square(embedding).sum(axis=-1)])


def _leading(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues and their vectors, with zeros where there are too few."""
    values, vectors = (found[..., -_AXES:] for found in np.linalg.eigh(symmetric))
    missing = _AXES - len(values)
    return np.pad(values, (missing, 0)), np.pad(vectors, [(0, 0), (missing, 0)])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(0.01))
