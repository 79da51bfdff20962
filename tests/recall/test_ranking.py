"""Cutting text up, and BM25."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostler.core.memories import MAX_CONTENT
from hostler.core.recall import PASSAGE, Ranking, fuse, passages, terms
from hostler.runtime.recall.index import SLOT
from hostler.store import keywords


def index_of(texts):
    (index := keywords.Keywords()).change([], dict(enumerate(texts)))
    return index


def ranked(index, query):
    return [key for _, key in keywords.search([index], terms(query), 10)]


@given(st.lists(st.tuples(st.sampled_from(["a", " ", "\n", "\r\n", "。"]), st.integers(0, 1500))))
def test_passages_are_bounded_and_lose_nothing(runs):
    text = "".join(piece * count for piece, count in runs)
    found = passages(text)
    assert "".join(found) == text
    assert all(PASSAGE // 2 < len(one) <= PASSAGE for one in found[:-1])
    assert len(found[-1]) <= PASSAGE and SLOT > MAX_CONTENT / (PASSAGE // 2) + 1


@given(st.text(), st.text())
def test_any_text_can_be_indexed_and_asked(text, noise):
    assert ranked(index_of([f"{text} needle"]), f"needle {noise}") == [0]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("We deployed on Fridays", "deploying friday"),
        ("明日は東京タワーに行きます", "東京はどこ"),
        ("我家的猫很可爱", "猫"),
        ("서울에서 만나요", "서울"),
        ("ฉันชอบกินข้าวผัด", "ข้าวผัด"),
        ("मुझे हिन्दी पसंद है", "हिन्दी"),
        ("Ein Café in der Straße", "CAFE"),
        ("Ein Café in der Straße", "strasse"),
        ("run ＡＢＣ now", "abc"),
        ("Set max_retries in app.toml", '"max_retries*" AND (NEAR -x: ^'),
        ("It is what it is", "what is it?"),
    ],
)
def test_a_query_finds_its_text_and_no_other(text, query):
    assert ranked(index_of(["北京很大", text, "हाथ दो", "plain words"]), query) == [1]


words = st.lists(st.sampled_from(["ant", "bee", "cat", "dog", "elk"]), min_size=1, max_size=8)


@given(st.lists(words, min_size=1, max_size=12), words)
def test_scores_are_bm25(texts, query):
    mean, expected = sum(map(len, texts)) / len(texts), {}
    for word in set(query):
        holders = [n for n, text in enumerate(texts) if word in text]
        weight = math.log(1 + (len(texts) - len(holders) + 0.5) / (len(holders) + 0.5))
        for n in holders:
            often = texts[n].count(word)
            part = often * 2.2 / (often + 1.2 * (0.25 + 0.75 * len(texts[n]) / mean))
            expected[0, n] = expected.get((0, n), 0) + weight * part
    found = keywords.search([index_of(map(" ".join, texts))], terms(" ".join(query)), 100)
    assert found == pytest.approx(expected)


def test_words_too_common_to_score_exactly_still_count():
    many = keywords.EXACT_MATCHES + 1
    index = index_of(["red box", "red pin", "big pin", "big red box", *["red x", "big box"] * many])
    assert ranked(index, "big red box")[0] == 3
    assert ranked(index, "red pin")[:2] == [1, 2]
    assert len(ranked(index, "red")) == 10


def test_weights_decide_between_rankings():
    def best(**weights):
        scores = fuse({"a": 9, "b": 1}, {"a": 0.3, "b": 0.8, "far": 0.01}, Ranking(**weights))
        assert "far" not in scores and all(0 < score <= 1 for score in scores.values())
        return max(scores, key=scores.get)

    assert (best(vector_weight=2), best(keyword_weight=2), best(vector_weight=0)) == ("b", "a", "a")
