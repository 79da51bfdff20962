import random
import re

import pytest

from hostler.sandbox.output import Capture, printable


def captured(data: bytes, limit: int, rng: random.Random) -> str:
    capture = Capture(limit)
    while data:
        size = rng.randint(1, 50)
        capture.add(data[:size])
        data = data[size:]
    return capture.text()


@pytest.mark.parametrize("seed", range(3))
def test_text_is_cut_between_characters_and_every_byte_is_accounted_for(seed: int) -> None:
    rng = random.Random(seed)
    for _ in range(500):
        text = "".join(rng.choices("a\né€😀", k=rng.randint(0, 60)))
        result = captured(data := text.encode(), 40, rng)
        if cut := re.fullmatch(r"(.*)\n\[(\d+) bytes left out\]\n(.*)", result, re.DOTALL):
            assert len(data) > 40
            assert text.startswith(cut[1])
            assert text.endswith(cut[3])
            assert len((cut[1] + cut[3]).encode()) + int(cut[2]) == len(data)
        else:
            assert result == text
            assert len(data) < 44


@pytest.mark.parametrize("seed", range(3))
def test_any_bytes_give_the_same_valid_text_however_they_arrive(seed: int) -> None:
    rng = random.Random(seed)
    for _ in range(500):
        data = rng.randbytes(rng.randint(0, 200))
        result = captured(data, 40, rng)
        assert result == captured(data, 40, rng)
        assert len(result) < 70
        assert b"\0" not in result.encode()


def test_a_flood_is_read_ever_more_slowly() -> None:
    capture = Capture(30_000)
    pauses = [capture.add(bytes(2**16)) for _ in range(16 * 100)]
    assert not any(pauses[:16])
    asked = [pause for pause in pauses if pause]
    assert len(asked) == 99
    assert asked == sorted(set(asked))


def test_terminal_codes_are_removed() -> None:
    assert printable(b"\x1b[1;31mred\x1b[0m\t\x1b]0;title\x07ok\x08\r\n") == "red\tok\r\n"
