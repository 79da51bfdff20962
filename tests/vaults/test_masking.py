"""The masking of known secrets in text, records and streams."""

import base64
import json
from urllib.parse import quote, urlencode

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from hostler.core.content import Text
from hostler.core.masking import MASK, Mask, MaskedStream, forms
from hostler.core.records import Record, ToolCall, ToolResult, TurnEnded
from hostler.core.usage import Usage
from hostler.sandbox.output import Capture
from tests.vaults.support import SECRET

secrets = st.text('abcXYZ019/+=&% "\\é🐎', min_size=8, max_size=60)
filler = st.text("ghijk \n.", max_size=20)


@given(secrets, filler, filler)
def test_a_secret_is_hidden_in_its_usual_encodings(secret, before, after):
    mask = Mask([secret])
    for spelling in (secret, quote(secret), urlencode({"": secret})[1:], json.dumps(secret)[1:-1]):
        masked = mask.text(f"{before}<{spelling}>{after}")
        assert masked.replace(MASK, "") == f"{before}<>{after}"

    whole = f"{before}{secret}{after}".encode()
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        left = mask.text(encode(whole).decode()).replace(MASK, "").rstrip("=")
        assert len(left) <= len(before + after) * 4 / 3 + 4


@given(st.lists(secrets, min_size=1, max_size=3), st.data())
def test_chunks_add_up_to_the_masked_whole(known, data):
    spelling = st.sampled_from(sorted(form for one in known for form in forms(one)))
    piece = st.builds(
        lambda form, n: form[:n] if n > 0 else form[n:], spelling, st.integers(-40, 40)
    )
    text = "".join(data.draw(st.lists(filler | spelling | piece, max_size=8)))
    size, mask = data.draw(st.integers(1, 25)), Mask(known)

    stream = MaskedStream(mask)
    sent = "".join(stream.add(text[at : at + size]) for at in range(0, len(text), size))
    assert sent + stream.finish() == mask.text(text, cuts=False)


def test_ordinary_text_is_not_held_back():
    assert MaskedStream(Mask([SECRET])).add("Nothing to hide here! ") == "Nothing to hide here! "


def test_no_more_than_three_characters_outlive_a_cut():
    mask = Mask([SECRET])
    for kept in range(len(SECRET) + 1):
        capture = Capture(200)
        capture.add(f"{'.' * (100 - kept)}{SECRET}{'.' * 500}{SECRET}{'.' * (100 - kept)}".encode())
        head, _, tail = mask.text(capture.text()).replace(MASK, "").replace(".", "").split("\n")
        assert len(head) <= 3 and len(tail) <= 3


def test_long_pieces_are_hidden_but_not_another_token_that_starts_alike():
    mask, other = Mask([SECRET]), SECRET[:20] + "another"
    assert mask.text(f"{SECRET[:20]}\n{SECRET[-20:]} {other}") == f"{MASK}\n{MASK} {other}"


def test_a_repetitive_secret_in_a_long_text():
    assert set(Mask(["a" * 16_000]).text("a" * 1_000_000).split(MASK)) == {""}


def test_a_records_text_is_masked_and_its_structure_is_not():
    mask = Mask([SECRET, "completed", "call-0123"])
    call = ToolCall(
        name="x", input={SECRET: [{"id": SECRET}]}, runner="server", permission="allow", policy=None
    )
    result = ToolResult(call_id="call-0123", content=[Text(f"a {SECRET} b")])
    ended = TurnEnded(reason="completed", usage=Usage())

    masked = [mask.record(one) for one in (call, result, ended)]
    assert msgspec.json.decode(msgspec.json.encode(masked), type=list[Record]) == masked
    assert (masked[0].id, masked[0].input) == (call.id, {MASK: [{"id": MASK}]})
    assert (masked[1].call_id, masked[1].content) == ("call-0123", [Text(f"a {MASK} b")])
    assert masked[2] is ended
