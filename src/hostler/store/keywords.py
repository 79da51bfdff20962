"""BM25 over passages, on an FTS5 table in memory. One thread at a time may use an index.

Nothing of it is on disk, so it is the same beside any database and keeps no deleted text there.
"""

import math
import sqlite3
from collections.abc import Mapping, Sequence
from heapq import nlargest
from typing import Any

import msgspec

from hostler.core.recall import CANDIDATES, spaced

MOST_TERMS = 24  # the rarest of a long query
# FTS5 takes about 2 µs to score a row, so only this many of a query's matches are scored exactly.
EXACT_MATCHES = 3000
_WORTH_KEEPING = 300  # a count this high is slow to make

_TABLE = """CREATE VIRTUAL TABLE passages USING fts5(
    body, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
)"""
_MATCHING = "FROM passages WHERE passages MATCH ?"


class Keywords:
    def __init__(self) -> None:
        self.size = 0
        self._writes = 0
        self._counts: dict[str, tuple[int, int]] = {}  # with the `_writes` at which each is stale
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute("PRAGMA temp_store = MEMORY")
        self._db.execute(_TABLE)

    def change(self, gone: Sequence[int], new: Mapping[int, str]) -> None:
        # One statement, since each row of an `executemany` would wait for the interpreter's lock.
        rows = msgspec.json.encode({key: spaced(text) for key, text in new.items()}).decode()
        with self._db as db:
            db.execute(
                "DELETE FROM passages WHERE rowid IN (SELECT value FROM json_each(?))",
                [str(list(gone))],
            )
            db.execute(
                "INSERT INTO passages (rowid, body) SELECT key + 0, value FROM json_each(?)", [rows]
            )
        self.size += len(new) - len(gone)
        self._writes += len(new) + len(gone)

    def count(self, term: str) -> int:
        """The passages that hold it. A high count may be off by a twentieth."""
        count, stale_at = self._counts.get(term, (0, 0))
        if stale_at <= self._writes:
            (count,) = self._db.execute(f"SELECT count(*) {_MATCHING}", [_any([term])]).fetchone()
            if count >= _WORTH_KEEPING:
                self._counts[term] = count, self._writes + count // 20
        return count

    def score(self, weights: Mapping[str, float], counts: Mapping[str, int]) -> dict[int, float]:
        """Rare terms are scored exactly. A common one adds its weight to the passages that have it.

        That is what it is worth in a passage of average length that has it once.
        """
        scores: dict[int, float] = {}
        rare, common, room = [], [], EXACT_MATCHES
        for term in sorted(filter(counts.get, weights), key=counts.__getitem__):
            room -= counts[term]
            if room < 0:
                common.append(term)
                continue
            rare.append(term)
            rows = self._json("json_array(rowid, bm25(passages))", _any([term]))
            # FTS5's own weight knows one store alone, and is next to nothing in a small one.
            theirs = math.log((self.size - len(rows) + 0.5) / (len(rows) + 0.5))
            scale = -weights[term] / (theirs if theirs > 0 else 1e-6)
            for key, value in rows:
                scores[key] = scores.get(key, 0) + value * scale
        if common:
            by_common = self._by_common_terms(common, weights)
            for term in common if rare else ():
                for key in self._json("rowid", f"{_any([term])} AND {_any(rare)}"):
                    scores[key] += weights[term]
            scores = by_common | scores
        return scores

    def _by_common_terms(self, common: list[str], weights: Mapping[str, float]) -> dict[int, float]:
        """The newest passages that hold the most of them, taking the rarest first."""
        scores: dict[int, float] = {}
        for some in range(1, len(common) + 1):
            query = " AND ".join(_any([term]) for term in common[:some])
            if not (keys := self._json("rowid", query, CANDIDATES)):
                break
            scores |= dict.fromkeys(keys, sum(weights[term] for term in common[:some]))
        return scores

    def _json(self, column: str, match: str, newest: int | None = None) -> list[Any]:
        """All rows in one value, again to spare the interpreter's lock."""
        limit = f"ORDER BY rowid DESC LIMIT {newest}" if newest else "LIMIT -1"
        rows = f"SELECT {column} AS item {_MATCHING} {limit}"
        (text,) = self._db.execute(f"SELECT group_concat(item) FROM ({rows})", [match]).fetchone()
        return msgspec.json.decode(f"[{text or ''}]", type=list)


def search(
    indexes: Sequence[Keywords], terms: Sequence[str], most: int
) -> dict[tuple[int, int], float]:
    """The best passages, by their index's place and their key. The indexes count as one text."""
    counts = [{term: index.count(term) for term in terms} for index in indexes]
    size = sum(index.size for index in indexes)
    pooled = {term: min(size, sum(each[term] for each in counts)) for term in terms}
    rarest = sorted(filter(pooled.get, terms), key=pooled.__getitem__)[:MOST_TERMS]
    weights = {t: math.log(1 + (size - pooled[t] + 0.5) / (pooled[t] + 0.5)) for t in rarest}
    best = []
    for place, index in enumerate(indexes):
        scores = index.score(weights, counts[place])
        ranked = nlargest(most, zip(scores.values(), scores, strict=True))
        best += [(score, key, place) for score, key in ranked]
    return {(place, key): score for score, key, place in nlargest(most, best)}


def _any(terms: Sequence[str]) -> str:
    return "({})".format(" OR ".join('"{}"'.format(term.replace('"', '""')) for term in terms))
