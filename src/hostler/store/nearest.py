"""Exact nearest neighbours in memory, with FAISS. One thread at a time may use an index."""

from collections.abc import Mapping, Sequence
from typing import Any

import faiss
import numpy as np


class Nearest:
    """Vectors are half floats, as they are stored."""

    def __init__(self, width: int) -> None:
        faiss.omp_set_num_threads(1)
        codes = faiss.IndexScalarQuantizer(
            width // 2, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        )
        self._index: Any = faiss.IndexIDMap(codes)

    def add(self, vectors: Mapping[int, bytes]) -> None:
        self._index.add_with_ids(_matrix(list(vectors.values())), np.fromiter(vectors, np.int64))

    def remove(self, keys: Sequence[int]) -> None:
        self._index.remove_ids(np.fromiter(keys, np.int64))

    def search(self, vector: bytes, most: int) -> dict[int, float]:
        cosines, keys = self._index.search(_matrix([vector]), most)
        found = zip(keys[0].tolist(), cosines[0].tolist(), strict=True)
        return {key: cosine for key, cosine in found if key >= 0}


def _matrix(vectors: Sequence[bytes]) -> Any:
    return np.frombuffer(b"".join(vectors), "<f2").reshape(len(vectors), -1).astype(np.float32)
