"""The Linux system calls that the supervisor sees, and how to read their arguments."""

import os
from typing import Literal, NamedTuple

ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
"""The AUDIT_ARCH value of each machine, in the order of `Syscall.numbers`."""


class PathArgument(NamedTuple):
    """The indexes of the arguments that name one file. Without `path`, the file is `descriptor` itself."""

    descriptor: int | None
    path: int | None
    effect: Literal["open", "create", "replace", "remove", "modify", "modify-link"]
    """Landlock does not refuse the last two, which change a file's attributes or size."""
    flags: int | None = None


class Syscall(NamedTuple):
    name: str
    numbers: tuple[int | None, int | None]
    paths: tuple[PathArgument, ...] = ()
    condition: tuple[int, int] | None = None
    """An argument's index and a mask. The supervisor sees the call only if they have a bit in common."""

    def get_number(self, machine: str) -> int | None:
        return self.numbers[list(ARCHITECTURES).index(machine)]


_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_NONZERO = 0xFFFFFFFF
_RENAME_AT = (PathArgument(0, 1, "remove"), PathArgument(2, 3, "replace"))
_MODIFY = (PathArgument(None, 0, "modify"),)
_MODIFY_LINK = (PathArgument(None, 0, "modify-link"),)
_MODIFY_DESCRIPTOR = (PathArgument(0, None, "modify"),)

SUPERVISED = (
    Syscall("connect", (42, 203)),
    Syscall("sendto", (44, 206), condition=(5, _NONZERO)),
    Syscall("sendmsg", (46, 211)),
    Syscall("sendmmsg", (307, 269)),
    Syscall("kill", (62, 129), condition=(1, _NONZERO)),
    Syscall("getdents", (78, None)),
    Syscall("getdents64", (217, 61)),
    Syscall("open", (2, None), (PathArgument(None, 0, "open", 1),), (1, _WRITE_FLAGS)),
    Syscall("openat", (257, 56), (PathArgument(0, 1, "open", 2),), (2, _WRITE_FLAGS)),
    Syscall("creat", (85, None), (PathArgument(None, 0, "replace"),)),
    Syscall("mkdir", (83, None), (PathArgument(None, 0, "create"),)),
    Syscall("mkdirat", (258, 34), (PathArgument(0, 1, "create"),)),
    Syscall("mknod", (133, None), (PathArgument(None, 0, "create"),)),
    Syscall("mknodat", (259, 33), (PathArgument(0, 1, "create"),)),
    Syscall("link", (86, None), (PathArgument(None, 1, "create"),)),
    Syscall("linkat", (265, 37), (PathArgument(2, 3, "create"),)),
    Syscall("symlink", (88, None), (PathArgument(None, 1, "create"),)),
    Syscall("symlinkat", (266, 36), (PathArgument(1, 2, "create"),)),
    Syscall("rmdir", (84, None), (PathArgument(None, 0, "remove"),)),
    Syscall("unlink", (87, None), (PathArgument(None, 0, "remove"),)),
    Syscall("unlinkat", (263, 35), (PathArgument(0, 1, "remove"),)),
    Syscall("rename", (82, None), (PathArgument(None, 0, "remove"), PathArgument(None, 1, "replace"))),
    Syscall("renameat", (264, 38), _RENAME_AT),
    Syscall("renameat2", (316, 276), _RENAME_AT),
    Syscall("truncate", (76, 45), _MODIFY),
    Syscall("chmod", (90, None), _MODIFY),
    Syscall("fchmod", (91, 52), _MODIFY_DESCRIPTOR),
    Syscall("fchmodat", (268, 53), (PathArgument(0, 1, "modify"),)),
    Syscall("fchmodat2", (452, 452), (PathArgument(0, 1, "modify", 3),)),
    Syscall("chown", (92, None), _MODIFY),
    Syscall("fchown", (93, 55), _MODIFY_DESCRIPTOR),
    Syscall("lchown", (94, None), _MODIFY_LINK),
    Syscall("fchownat", (260, 54), (PathArgument(0, 1, "modify", 4),)),
    Syscall("utime", (132, None), _MODIFY),
    Syscall("utimes", (235, None), _MODIFY),
    Syscall("futimesat", (261, None), (PathArgument(0, 1, "modify"),)),
    Syscall("utimensat", (280, 88), (PathArgument(0, 1, "modify", 3),)),
    Syscall("setxattr", (188, 5), _MODIFY),
    Syscall("lsetxattr", (189, 6), _MODIFY_LINK),
    Syscall("fsetxattr", (190, 7), _MODIFY_DESCRIPTOR),
    Syscall("setxattrat", (463, 463), (PathArgument(0, 1, "modify", 2),)),
    Syscall("removexattr", (197, 14), _MODIFY),
    Syscall("lremovexattr", (198, 15), _MODIFY_LINK),
    Syscall("fremovexattr", (199, 16), _MODIFY_DESCRIPTOR),
    Syscall("removexattrat", (466, 466), (PathArgument(0, 1, "modify", 2),)),
)
IO_URING_SETUP = Syscall("io_uring_setup", (425, 425))
"""It is disabled, because a ring connects without a system call. Programs then use the ordinary calls."""
SECCOMP = Syscall("seccomp", (317, 277))
PRCTL = Syscall("prctl", (157, 167))
CAPGET = Syscall("capget", (125, 90))
CAPSET = Syscall("capset", (126, 91))
