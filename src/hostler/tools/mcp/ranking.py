"""Finds things that have a name and a description, by BM25 over the words of both."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

_NAME_WEIGHT = 3
_SYNONYM_WEIGHT = 0.6
_MOST_CHARACTERS = 2000
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_\u3040-\u30ff\u4e00-\u9fff]+")
_ENDING = re.compile(r"(?<=\w{3})(ing|ed|(?<![su])s)$")
_FILLERS = """a an and any are as at be by can do for from how i in into is it its me my need of on
or our please some that the their this to tool us use want we what which with you your"""
# Authors of tools and those who look for them choose among these freely.
_ALIKE = """
create add new make open insert register start
delete remove erase drop destroy discard rid
update edit change modify set rename patch alter
get read fetch retrieve show view see details inspect
list show all enumerate browse
search find query look lookup locate
send post write publish notify tell
run execute trigger launch start
stop cancel abort terminate kill close
copy duplicate clone fork
move transfer
download export save
upload import attach
issue ticket bug
user person people member account
customer client buyer
message chat dm
email mail
event meeting appointment
folder directory
document doc page
image picture photo screenshot
repository repo
comment reply note remark
label tag
payment charge
invoice bill
task todo
database db sql
"""


@lru_cache(8192)
def _stem(word: str) -> str:
    """Crude, but the same for "branch" and "branches", or "tag" and "tagging"."""
    word = _ENDING.sub("", word)
    if len(word) > 3:
        word = word.removesuffix("e")
        word = word[:-1] if word[-1] == word[-2] else word
    return word[:-1] + "i" if word.endswith("y") else word


_IGNORED = frozenset(_FILLERS.split())
_GROUPS = [{_stem(word) for word in line.split()} for line in _ALIKE.strip().splitlines()]


def _terms(text: str) -> list[str]:
    """A word with humps counts whole and in parts: GitHub, and listPullRequests."""
    terms: list[str] = []
    for word in _WORD.findall(text[:_MOST_CHARACTERS]):
        parts = [word] if word.islower() else dict.fromkeys([word, *_HUMP.split(word)])
        terms += (_stem(low) for part in parts if (low := part.casefold()) not in _IGNORED)
    return terms


class Ranking:
    """Of (name, description) pairs. Making one takes about 50 ms for each thousand."""

    def __init__(self, items: Iterable[tuple[str, str]]) -> None:
        items = list(items)
        self._names = [name.casefold() for name, _ in items]
        self._weights: dict[str, dict[int, float]] = defaultdict(dict)
        for field, weight in ((0, _NAME_WEIGHT), (1, 1)):
            texts = [_terms(item[field]) for item in items]
            usual = sum(map(len, texts)) / (len(texts) or 1) or 1
            for index, terms in enumerate(texts):
                scale = weight / (0.25 + 0.75 * len(terms) / usual)
                for term, count in Counter(terms).items():
                    holders = self._weights[term]
                    holders[index] = holders.get(index, 0) + count * scale

    def search(self, query: str, limit: int) -> list[int]:
        """The places of the best matches, best first. An exact name beats any other."""
        scores: dict[int, float] = defaultdict(float)
        for term in dict.fromkeys(_terms(query)):
            best = self._scores(term, 1)
            for other in sorted({one for group in _GROUPS if term in group for one in group}):
                for index, score in self._scores(other, _SYNONYM_WEIGHT).items():
                    best[index] = max(best.get(index, 0), score)
            for index, score in best.items():
                scores[index] += score
        named = set(re.split(r"[\s,]+", query.casefold()))
        for index, name in enumerate(self._names):
            if name in named and (len(named) == 1 or not name.isalpha()):
                scores[index] = math.inf
        return sorted(scores, key=lambda index: (-scores[index], index))[:limit]

    def _scores(self, term: str, weight: float) -> dict[int, float]:
        holders = self._weights.get(term, {})
        rarity = math.log(1 + (len(self._names) - len(holders) + 0.5) / (len(holders) + 0.5))
        return {index: weight * rarity * count / (count + 1.2) for index, count in holders.items()}
