"""A directed graph of articles, with an embedding of each."""

import functools
import zlib

import numpy as np
from scipy import sparse

from hgail.domains.webnav.readers import Pairs
from hgail.errors import InputError

MOST_ARTICLES = 500_000
FAR = 8  # Stands for this many links or more, or no way at all.
SPLITS = {"train": range(3, 10), "validation": range(2, 3), "test": range(2)}  # Tenths.
RANK = 128
_SPARE_RANK, _PASSES = 16, 6
_CACHED_BYTES = 2**27


class Web:
    """`embeddings` is `[articles, 2, rank]`: a unit vector for the links that leave an article,
    and one for those that arrive. They come from the spectrum of the graph alone.
    """

    def __init__(self, links: Pairs) -> None:
        self.names = sorted({name for link in links for name in link})
        self.numbers = {name: number for number, name in enumerate(self.names)}
        n = len(self.names)
        if not 3 <= n <= MOST_ARTICLES:
            raise InputError(f"The graph has {n:,} articles, but needs 3 to {MOST_ARTICLES:,}.")
        ends = np.array([(self.numbers[source], self.numbers[target]) for source, target in links])
        ends = ends[ends[:, 0] != ends[:, 1]]
        self._matrix = (sparse.csr_array((np.ones(len(ends)), ends.T), (n, n)) > 0).astype("f")
        self.links = np.split(self._matrix.indices, self._matrix.indptr[1:-1])
        self.degrees = np.stack([self._matrix.sum(1), self._matrix.sum(0)], 1)
        self.embeddings = _embeddings(self._matrix, self.degrees)
        self.distances_to = functools.lru_cache(_CACHED_BYTES // n)(self._distances_to)
        self._tenths = np.array([zlib.crc32(name.encode()) % 10 for name in self.names])

    def targets_of(self, split: str) -> np.ndarray:
        """By a hash of the name, so that no two splits share a target, whatever the seed."""
        return np.flatnonzero(np.isin(self._tenths, SPLITS[split]))

    def affinities(self, articles: np.ndarray, target: int) -> np.ndarray:
        """`[len(articles), 4]`: the cosines between their two vectors and the target's two."""
        vectors = self.embeddings[articles].reshape(-1, self.embeddings.shape[2])
        return (vectors @ self.embeddings[target].T).reshape(-1, 4)

    def __deepcopy__(self, memo: dict) -> "Web":
        return self  # It never changes, so every copy of an environment shares it.

    def _distances_to(self, target: int) -> np.ndarray:
        """From each article, in links."""
        distances = np.full(len(self.names), FAR, np.int8)
        distances[target] = 0
        for distance in range(1, FAR):
            leads_in = self._matrix @ (distances == distance - 1).astype("f") > 0
            distances[leads_in & (distances == FAR)] = distance
        return distances


def _embeddings(matrix: sparse.csr_array, degrees: np.ndarray) -> np.ndarray:
    """The leading singular vectors of the degree-normalised links (Halko et al., 2011)."""
    scales = 1 / np.sqrt(degrees + 1)
    matrix = sparse.diags_array(scales[:, 0]) @ matrix @ sparse.diags_array(scales[:, 1])
    basis = np.random.default_rng(0).standard_normal((len(degrees), RANK + _SPARE_RANK), "f")
    for _ in range(_PASSES):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    arriving, sizes, mixes = np.linalg.svd(matrix.T @ basis, full_matrices=False)
    vectors = (np.stack([basis @ mixes.T, arriving], 1) * np.sqrt(sizes))[..., :RANK]
    vectors *= np.sign(vectors.sum((0, 1)))  # Which libraries would otherwise choose as they like.
    lengths = np.linalg.norm(vectors, axis=2, keepdims=True)
    return np.where(degrees[..., None] > 0, vectors / (lengths + 1e-12), 0).astype(np.float32)
