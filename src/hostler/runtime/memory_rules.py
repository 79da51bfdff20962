"""What makes a memory store, a path or a memory acceptable."""

import unicodedata

from hostler.core.errors import Invalid
from hostler.core.limits import check_metadata
from hostler.core.memories import MAX_CONTENT, MAX_SEGMENTS, MemoryStore

MAX_NAME = 255
MAX_DESCRIPTION = 1024
MAX_PATH = 1024  # bytes

_INVISIBLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def check_name(name: str) -> None:
    if not 0 < len(name) <= MAX_NAME or "Cc" in map(unicodedata.category, name):
        message = f"A name has 1 to {MAX_NAME} characters, and no control characters."
        raise Invalid(message, param="name")


def check_store(store: MemoryStore) -> None:
    check_name(store.name)
    if len(store.description) > MAX_DESCRIPTION:
        message = f"A description has at most {MAX_DESCRIPTION:,} characters."
        raise Invalid(message, param="description")
    check_metadata(store.metadata)


def check_path(path: str, param: str = "path") -> None:
    segments = path[: MAX_PATH + 1].split("/")[1:]
    if len(path.encode(errors="replace")) > MAX_PATH:
        problem = f"has at most {MAX_PATH:,} bytes"
    elif not path.startswith("/"):
        problem = "starts with a slash"
    elif len(segments) > MAX_SEGMENTS:
        problem = f"has at most {MAX_SEGMENTS} segments"
    elif {"", ".", ".."}.intersection(segments):
        problem = "has no segment that is empty, `.` or `..`"
    elif not path.isprintable() and _INVISIBLE.intersection(map(unicodedata.category, path)):
        problem = "is UTF-8 with no control, format or line-separating character"
    elif not unicodedata.is_normalized("NFC", path):
        problem = "is in Unicode normalization form C"
    else:
        return
    raise Invalid(f"A memory's path {problem}.", param=param)


def check_folder(folder: str) -> None:
    if not (folder.startswith("/") and folder.endswith("/")):
        raise Invalid("A prefix starts and ends with a slash.", param="path_prefix")
    if folder != "/":
        check_path(folder[:-1], "path_prefix")


def checked_size(content: str) -> int:
    try:
        size = len(content.encode())
    except UnicodeEncodeError:
        raise Invalid("A memory is UTF-8 text.", param="content") from None
    if size > MAX_CONTENT:
        raise Invalid(f"A memory has at most {MAX_CONTENT:,} bytes.", param="content")
    return size
