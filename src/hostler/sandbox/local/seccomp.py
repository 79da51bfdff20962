"""A filter that closes the system calls which no tool needs, as a classic BPF program."""

import errno
import os
import socket
import struct
from functools import cache

# Numbers on x86-64, and in the generic table of ARM and RISC-V.
_CLOSED = {
    "acct": (163, 89),
    "add_key": (248, 217),
    "bpf": (321, 280),
    "delete_module": (176, 106),
    "fanotify_init": (300, 262),
    "finit_module": (313, 273),
    "init_module": (175, 105),
    "ioperm": (173, None),
    "iopl": (172, None),
    "kexec_file_load": (320, 294),
    "kexec_load": (246, 104),
    "keyctl": (250, 219),
    "modify_ldt": (154, None),
    "mount": (165, 40),
    "open_by_handle_at": (304, 265),
    "perf_event_open": (298, 241),
    "pivot_root": (155, 41),
    "quotactl": (179, 60),
    "reboot": (169, 142),
    "request_key": (249, 218),
    "setns": (308, 268),
    "swapoff": (168, 225),
    "swapon": (167, 224),
    "syslog": (103, 116),
    "umount2": (166, 39),
    "uselib": (134, None),
    "userfaultfd": (323, 282),
}
_CLOSED_EVERYWHERE = (*range(425, 434), 442, 443)  # io_uring, the new mount calls, quotactl_fd
_SOCKET, _IOCTL, _FALLOCATE = (41, 198), (16, 29), (285, 47)
_MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1), "riscv64": (0xC00000F3, 1)}
_X32 = 0x40000000

# Others, such as AF_VSOCK, ignore the network namespace.
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, 16)  # the last is AF_NETLINK
# Reserving space takes a whole disk in one call, faster than any watchdog. libc writes instead.
_RESERVING_IOCTLS = (0x40305828, 0x4030582A, 0x40305839)
_PUNCH_HOLE = 2

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_BITS, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000

# An operation, its value, and the labels to go to if it is true and if it is false.
_Step = tuple[int, int, str, str]


@cache
def program() -> bytes | None:
    """None on a processor whose call numbers are not known here."""
    if (machine := _MACHINES.get(os.uname().machine)) is None:
        return None
    architecture, table = machine
    closed = [n for numbers in _CLOSED.values() if (n := numbers[table]) is not None]
    return _assemble(
        (_LOAD, _ARCHITECTURE, "", ""),
        (_IF_EQUAL, architecture, "", "missing"),
        (_LOAD, _NUMBER, "", ""),
        (_IF_AT_LEAST, _X32, "missing", ""),
        (_IF_EQUAL, _IOCTL[table], "ioctl", ""),
        (_IF_EQUAL, _SOCKET[table], "socket", ""),
        (_IF_EQUAL, _FALLOCATE[table], "fallocate", ""),
        *((_IF_EQUAL, number, "missing", "") for number in (*closed, *_CLOSED_EVERYWHERE)),
        (_RETURN, _ALLOW, "", ""),
        "socket",
        (_LOAD, _FIRST_ARGUMENT, "", ""),
        *((_IF_EQUAL, family, "allow", "") for family in _FAMILIES),
        (_RETURN, _FAIL | errno.EAFNOSUPPORT, "", ""),
        "ioctl",
        (_LOAD, _SECOND_ARGUMENT, "", ""),
        *((_IF_EQUAL, request, "unsupported", "") for request in _RESERVING_IOCTLS),
        (_RETURN, _ALLOW, "", ""),
        "fallocate",
        (_LOAD, _SECOND_ARGUMENT, "", ""),
        (_IF_BITS, _PUNCH_HOLE, "allow", "unsupported"),
        "allow",
        (_RETURN, _ALLOW, "", ""),
        "unsupported",
        (_RETURN, _FAIL | errno.EOPNOTSUPP, "", ""),
        "missing",  # programs take this for an older kernel, and fall back
        (_RETURN, _FAIL | errno.ENOSYS, "", ""),
    )


def _assemble(*lines: _Step | str) -> bytes:
    steps: list[_Step] = []
    places: dict[str, int] = {}
    for line in lines:
        if isinstance(line, str):
            places[line] = len(steps)
        else:
            steps.append(line)
    return b"".join(
        struct.pack("=HBBI", code, *(places[to] - at - 1 if to else 0 for to in (yes, no)), value)
        for at, (code, value, yes, no) in enumerate(steps)
    )
