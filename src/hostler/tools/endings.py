"""Line endings for new text. Models write LF whatever a file uses."""


def with_endings(new: bytes, matched: bytes, ending: bytes) -> bytes:
    """`new`, ended like the `matched` text that it replaces, and with `ending` if it is longer.

    Lines that stay the same at the start and the end keep their own endings.
    """
    lines = new.split(b"\n")
    old_lines = matched.split(b"\n")
    endings = [ending] * (len(lines) - 1)
    old_endings = [b"\r\n" if line.endswith(b"\r") else b"\n" for line in old_lines[:-1]]
    shared = min(len(endings), len(old_endings))
    endings[:shared] = old_endings[:shared]
    for back in range(1, shared + 1):
        if lines[-1 - back] != old_lines[-1 - back].removesuffix(b"\r"):
            break
        endings[-back] = old_endings[-back]
    return b"".join(line + end for line, end in zip(lines, [*endings, b""], strict=True))
