"""A filter for builds, in which changing an owner or a user succeeds and does nothing.

Only one user exists in a sandbox, so such calls would fail, and with them many packages' scripts.
"""

import os
import struct

# The chown calls, then setuid, setgid, their `re` and `res` forms, and setgroups.
_GENERIC = (54, 55, 146, 144, 145, 143, 147, 149, 159)
_CALLS = {
    "x86_64": (92, 93, 94, 260, 105, 106, 113, 114, 117, 119, 116),
    "aarch64": _GENERIC,
    "riscv64": _GENERIC,
}
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _SKIP = 0x7FFF0000, 0x00050000  # the second is to fail with an errno of 0


def program() -> bytes:
    calls = _CALLS.get(os.uname().machine, ())
    steps = [
        (_LOAD, 0, 0, 0),
        *((_IF_EQUAL, len(calls) - index, 0, call) for index, call in enumerate(calls)),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _SKIP),
    ]
    return b"".join(struct.pack("=HBBI", *step) for step in steps)
