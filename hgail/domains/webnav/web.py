"""A directed graph of articles, with a spectral embedding of each."""

import functools
import zlib

import numpy as np
from scipy import sparse

from hgail.errors import InputError

MAX_ARTICLES = 500_000
FAR = 8  # This distance stands for 8 or more links, and for unreachable articles.
SPLITS = {"train": range(3, 10), "validation": range(2, 3), "test": range(2)}  # Hash buckets.
RANK = 128
_SPARE_RANK, _PASSES = 16, 6
_CACHED_BYTES = 2**27

Pairs = list[tuple[str, str]]


class Web:
    """`embeddings` `[articles, 2, rank]` has unit vectors for outgoing and for incoming links."""

    def __init__(self, links: Pairs) -> None:
        self.names = sorted({name for link in links for name in link})
        self.numbers = {name: number for number, name in enumerate(self.names)}
        n = len(self.names)
        if not 3 <= n <= MAX_ARTICLES:
            raise InputError(f"The graph has {n:,} articles, but needs 3 to {MAX_ARTICLES:,}.")
        ends = np.array([(self.numbers[source], self.numbers[target]) for source, target in links])
        ends = ends[ends[:, 0] != ends[:, 1]]
        self._matrix = (sparse.csr_array((np.ones(len(ends)), ends.T), (n, n)) > 0).astype("f")
        self.links = np.split(self._matrix.indices, self._matrix.indptr[1:-1])
        self.degrees = np.stack([self._matrix.sum(1), self._matrix.sum(0)], 1)
        self.embeddings = _embeddings(self._matrix, self.degrees)
        self.distances_to = functools.lru_cache(_CACHED_BYTES // n)(self._distances_to)
        self._buckets = np.array([zlib.crc32(name.encode()) % 10 for name in self.names])

    def targets_of(self, split: str) -> np.ndarray:
        """Return the split's targets. They are assigned by name hash, so splits are disjoint."""
        return np.flatnonzero(np.isin(self._buckets, SPLITS[split]))

    def similarities(self, articles: np.ndarray, target: int) -> np.ndarray:
        """Return the cosines `[len(articles), 4]` between their two embeddings and the target's."""
        vectors = self.embeddings[articles].reshape(-1, self.embeddings.shape[2])
        return (vectors @ self.embeddings[target].T).reshape(-1, 4)

    def __deepcopy__(self, memo: dict) -> "Web":
        return self  # The graph is immutable, so all copies of an environment share it.

    def _distances_to(self, target: int) -> np.ndarray:
        """Return the number of links from each article to `target`."""
        distances = np.full(len(self.names), FAR, np.int8)
        distances[target] = 0
        for distance in range(1, FAR):
            leads_in = self._matrix @ (distances == distance - 1).astype("f") > 0
            distances[leads_in & (distances == FAR)] = distance
        return distances


def _embeddings(matrix: sparse.csr_array, degrees: np.ndarray) -> np.ndarray:
    """Embed by a randomised SVD of the degree-normalised adjacency matrix (Halko et al., 2011)."""
    scales = 1 / np.sqrt(degrees + 1)
    matrix = sparse.diags_array(scales[:, 0]) @ matrix @ sparse.diags_array(scales[:, 1])
    basis = np.random.default_rng(0).standard_normal((len(degrees), RANK + _SPARE_RANK), "f")
    for _ in range(_PASSES):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    arriving, sizes, mixes = np.linalg.svd(matrix.T @ basis, full_matrices=False)
    vectors = (np.stack([basis @ mixes.T, arriving], 1) * np.sqrt(sizes))[..., :RANK]
    vectors *= np.sign(vectors.sum((0, 1)))  # Fix the signs, which vary between libraries.
    lengths = np.linalg.norm(vectors, axis=2, keepdims=True)
    return np.where(degrees[..., None] > 0, vectors / (lengths + 1e-12), 0).astype(np.float32)
