"""As much of 64-bit little-endian ELF as programs, cubins and AMD code objects need."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

MAGIC = b"\x7fELF\x02\x01"
DAMAGED = (struct.error, IndexError, ValueError, OverflowError, zlib.error)
"""What reading a file that is no sound ELF raises."""

_SYMTAB, _DYNAMIC, _NOBITS, _DYNSYM = 2, 6, 8, 11
_ALLOC, _COMPRESSED = 2, 0x800
_COMPRESSION_HEADER = 24
_NEEDED = 1
_FUNCTION = 2


@dataclass(frozen=True)
class ElfSection:
    name: str
    kind: int
    is_loaded: bool
    address: int
    offset: int
    size: int
    link: int
    data: memoryview
    is_compressed: bool


@dataclass(frozen=True)
class Symbol:
    name: str
    is_function: bool
    section: int
    address: int
    size: int


class Elf:
    def __init__(self, data: memoryview) -> None:
        self.kind, self.machine = struct.unpack_from("<HH", data, 16)
        table, self.flags, _, _, _, width, count, names = struct.unpack_from("<QIHHHHHH", data, 40)
        headers = [struct.unpack_from("<IIQQQQI", data, table + number * width) for number in range(count)]
        contents = [data[start : start + size * (kind != _NOBITS)] for _, kind, _, _, start, size, _ in headers]
        self.sections = [
            ElfSection(
                _text(contents[names], name),
                kind,
                bool(flags & _ALLOC),
                address,
                start,
                size,
                link,
                content,
                bool(flags & _COMPRESSED),
            )
            for (name, kind, flags, address, start, size, link), content in zip(headers, contents, strict=True)
        ]

    def section(self, name: str) -> memoryview:
        return next((section.data for section in self.sections if section.name == name), memoryview(b""))

    def unpacked(self, name: str) -> bytes:
        """A section of debugging data, which a linker may compress."""
        is_compressed = any(each.name == name and each.is_compressed for each in self.sections)
        return zlib.decompress(self.section(name)[_COMPRESSION_HEADER:]) if is_compressed else bytes(self.section(name))

    def symbols(self, *, dynamic: bool = False) -> Iterator[Symbol]:
        for table in (section for section in self.sections if section.kind == (_DYNSYM if dynamic else _SYMTAB)):
            for name, info, _, section, address, size in struct.iter_unpack("<IBBHQQ", table.data):
                yield Symbol(
                    _text(self.sections[table.link].data, name), info & 15 == _FUNCTION, section, address, size
                )

    def needed(self) -> Iterator[str]:
        """The shared libraries that it links."""
        for table in (section for section in self.sections if section.kind == _DYNAMIC):
            for tag, value in struct.iter_unpack("<qQ", table.data):
                if tag == _NEEDED:
                    yield _text(self.sections[table.link].data, value)


def _text(strings: memoryview, start: int) -> str:
    return bytes(strings[start : start + 4096]).partition(b"\0")[0].decode(errors="replace")
