"""The sandbox's seccomp filter. It closes the parts of the kernel that exploits favour and that builds never need.

It lists what is refused, not what is allowed: GPU drivers use calls, such as those for NUMA, that no list foresees.
"""

import errno
import platform
import socket
import struct

# A call's number on x86-64, and on AArch64.
_REFUSED = {
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
    "fanotify_init": (300, 262),
    "unshare": (272, 97),
    "setns": (308, 268),
    "mount": (165, 40),
    "umount2": (166, 39),
    "pivot_root": (155, 41),
    "open_tree": (428, 428),
    "fsopen": (430, 430),
    "open_by_handle_at": (304, 265),
    "quotactl": (179, 60),
    "syslog": (103, 116),
    "kexec_load": (246, 104),
    "kexec_file_load": (320, 294),
    "init_module": (175, 105),
    "finit_module": (313, 273),
    "delete_module": (176, 106),
}
_CLONE, _CLONE3, _SOCKET = (56, 220), (435, 435), (41, 198)
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # the column above, and AUDIT_ARCH_*
_X32_CALLS = 0x40000000
_CLONE_NEWUSER = 0x10000000
# Any other family loads more of the kernel, and some, such as vsock, lead out of a network namespace.
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, 16)  # the last is netlink

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCH, _FIRST_ARGUMENT = 0, 4, 16  # offsets in struct seccomp_data
_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000


def program() -> bytes:
    """Classic BPF, as bubblewrap takes it. Empty for a processor whose calls are not listed here."""
    if platform.machine() not in _MACHINES or struct.calcsize("P") != 8:
        return b""
    column, arch = _MACHINES[platform.machine()]
    allow = _step(_RETURN, _ALLOW)
    refuse, absent = (_step(_RETURN, _ERRNO | code) for code in (errno.EPERM, errno.ENOSYS))
    argument = _step(_LOAD, _FIRST_ARGUMENT)
    families = [_when(_IF_EQUAL, family, allow) for family in _FAMILIES]
    steps = [
        _step(_LOAD, _ARCH) + _step(_IF_EQUAL, arch, skip_if_true=1) + absent,
        _step(_LOAD, _NUMBER) + _when(_IF_AT_LEAST, _X32_CALLS, absent),
        *(_when(_IF_EQUAL, numbers[column], refuse) for numbers in _REFUSED.values()),
        # A filter cannot read the flags of clone3. Told that it is absent, the C library uses clone.
        _when(_IF_EQUAL, _CLONE3[column], absent),
        _when(_IF_EQUAL, _CLONE[column], argument, _when(_IF_ANY_BIT, _CLONE_NEWUSER, refuse), allow),
        _when(_IF_EQUAL, _SOCKET[column], argument, *families, _step(_RETURN, _ERRNO | errno.EAFNOSUPPORT)),
        allow,
    ]
    return b"".join(steps)


def _step(code: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, operand)


def _when(test: int, operand: int, *steps: bytes) -> bytes:
    body = b"".join(steps)
    return _step(test, operand, skip_if_false=len(body) // 8) + body
