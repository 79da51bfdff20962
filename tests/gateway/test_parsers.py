import re
import ssl
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostler.sandbox.gateway import dns
from hostler.sandbox.gateway.opening import parse_opening
from hostler.sandbox.gateway.replace import Replacer


def few_letters(least, most):
    return st.text("ab.", min_size=least, max_size=most).map(str.encode)


@given(
    st.dictionaries(few_letters(1, 5), few_letters(0, 3), min_size=1, max_size=4),
    st.lists(few_letters(0, 6)),
)
def test_replacing_does_not_depend_on_where_a_stream_is_cut(replacements, pieces):
    pattern = b"|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    expected = re.sub(pattern, lambda match: replacements[match[0]], b"".join(pieces))
    replacer = Replacer(replacements)

    assert b"".join([*map(replacer.feed, pieces), replacer.flush()]) == expected


@given(st.binary(max_size=40), st.lists(st.binary(min_size=1, max_size=63), max_size=4))
def test_a_question_is_read_or_ignored(noise, labels):
    head = b"id\1\0\0\1" + bytes(6)
    dns.read_question(head + noise)
    query = head + b"".join(bytes([len(label)]) + label for label in labels) + b"\0\0\1\0\1"
    question = dns.read_question(query + noise)

    assert question == (b".".join(labels).decode("latin-1"), dns.A, query)
    assert dns.read_question(question.answer("127.128.0.1")) is None
    assert dns.read_question(query[:-1]) is None


@pytest.mark.parametrize(
    ("offered", "speaks"), [([], "https"), (["h2", "http/1.1"], "https"), (["h2"], None)]
)
def test_tls_that_rules_out_http_1_is_left_alone(offered, speaks):
    context, sent = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.set_alpn_protocols(offered)
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname="api.test").do_handshake()

    assert parse_opening(sent.read()) == (speaks, speaks and "api.test")


@given(st.binary(max_size=100))
def test_a_damaged_hello_does_no_harm(noise):
    assert parse_opening(b"\x16\x03" + bytes(41) + noise).speaks != "http"
