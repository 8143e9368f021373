"""An empty but real shared library, so that ldconfig indexes it and the loader loads it."""

from __future__ import annotations

import platform
import struct

MACHINES = {"x86_64": 62, "aarch64": 183}
PT_LOAD, PT_DYNAMIC, PT_GNU_STACK = 1, 2, 0x6474E551
DT_NEEDED, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT, DT_SONAME = 1, 5, 6, 10, 11, 14
READ_WRITE = 6


def build_shared_library(soname: str, *needed: str) -> bytes:
    strings = "\0".join(["", soname, *needed, ""]).encode()
    dynamic_at, dynamic_size = 64 + 3 * 56, (6 + len(needed)) * 16
    symbols_at = dynamic_at + dynamic_size
    strings_at = symbols_at + 24
    size = strings_at + len(strings)
    tags = [(DT_NEEDED, strings.index(f"\0{name}\0".encode()) + 1) for name in needed]
    tags += [(DT_SONAME, 1), (DT_STRTAB, strings_at), (DT_STRSZ, len(strings))]
    tags += [(DT_SYMTAB, symbols_at), (DT_SYMENT, 24), (0, 0)]

    def pack_segment(kind: int, offset: int, length: int, alignment: int) -> bytes:
        return struct.pack("<IIQQQQQQ", kind, READ_WRITE, offset, offset, offset, length, length, alignment)

    return b"".join(
        [
            b"\x7fELF\x02\x01\x01".ljust(16, b"\0"),
            struct.pack("<HHIQQQIHHHHHH", 3, MACHINES[platform.machine()], 1, 0, 64, 0, 0, 64, 56, 3, 64, 0, 0),
            pack_segment(PT_LOAD, 0, size, 0x10000),
            pack_segment(PT_DYNAMIC, dynamic_at, dynamic_size, 8),
            pack_segment(PT_GNU_STACK, 0, 0, 16),
            *(struct.pack("<qQ", *tag) for tag in tags),
            bytes(24),
            strings,
        ]
    )
