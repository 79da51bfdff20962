"""Bytes to text, in the order that browsers use: a BOM, the header, the document, a guess."""

import codecs
import re
from contextlib import suppress

_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# On the web, these labels mean their supersets.
_MEANS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "big5": "big5hkscs",
}
_LABELS = {"windows-874": "cp874", "windows-31j": "cp932", "x-sjis": "cp932", "x-gbk": "gbk"}
_DECLARED = re.compile(
    rb"<(?:meta[^<>]{1,300}?charset|\?xml[^<>]{1,100}?encoding)\s*=\s*[\"']?([\w-]+)", re.IGNORECASE
)


def decode(data: bytes, label: str | None, *, markup: bool) -> str:
    if marked := next((name for mark, name in _MARKS.items() if data.startswith(mark)), None):
        return data.decode(marked, "replace")
    name = _codec(label)
    if name is None and markup and (declared := _DECLARED.search(data, 0, 8192)):
        name = _codec(declared[1].decode())
        name = "utf-8" if name and name.startswith("utf") else name  # the tag was read as ASCII
    if name in (None, "cp1252"):  # servers claim Latin-1 by default, and it is never valid UTF-8
        with suppress(UnicodeDecodeError):
            return data.decode()
    return data.decode(name or _guess(data), "replace")


def _codec(label: str | None) -> str | None:
    label = (label or "").strip().lower()
    try:
        name = codecs.lookup(_LABELS.get(label, label)).name
        b"a".decode(name, "replace")  # refuses codecs such as base64
    except (LookupError, ValueError):
        return None
    return _MEANS.get(name, name)


def _guess(data: bytes) -> str:
    """Western text is the likeliest, and a detector mistakes a little of it for its neighbours."""
    from charset_normalizer import from_bytes

    sample = data[:200_000]
    lenient = sample.decode(errors="replace")
    if lenient.count("\ufffd") * 10 < len(re.findall(r"[^\x00-\x7f]", lenient)):
        return "utf-8"
    if not re.search(rb"[\x80-\xff]{4}|\0", sample):
        return "cp1252"
    best = from_bytes(data).best()
    return best.encoding if best else "cp1252"
