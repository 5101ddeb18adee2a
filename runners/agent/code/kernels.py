"""The GPU kernels inside a program, with the resources that the compiler gave each."""

import hashlib
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from runners.agent.code.elf import MAGIC, Elf

_FATBIN, _CUBIN = 0xBA55ED50, 2
_REGISTERS, _STACK = 0x2F, 0x12  # attributes in .nv.info
_WITH_SIZE = 4  # the form of an attribute that has data after it
_RESERVED_SHARED, _RESERVED_FROM = 1024, 90  # the section counts what the system keeps, from sm_90 on
_LAUNCHER = re.compile(r"_ZL?(\d+)(?=__device_stub_)")
_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"


@dataclass(frozen=True)
class Kernel:
    symbol: str
    arch: str
    digest: str
    registers: int
    local_bytes: int
    shared_bytes: int


class Compressed(Exception):
    """The toolchain's own tool must unpack it."""


def kernels_in(program: Elf) -> list[Kernel]:
    found = [kernel for arch, cubin in cubins_in(program) for kernel in of_cubin(Elf(cubin), arch)]
    return found + [
        kernel for arch, code in _bundled(program.section(".hip_fatbin")) for kernel in _of_amd(Elf(code), arch)
    ]


def launched_by(symbol: str) -> str:
    """nvcc gives each kernel two host functions that launch it: one of its own name, and a `__device_stub_`."""
    if stub := _LAUNCHER.match(symbol):
        name = symbol[stub.end() :][: int(stub[1])].removeprefix("__device_stub_")
        return "" if "." in symbol else name if name.startswith("_Z") else name.removeprefix("_")
    return re.sub("^_ZL", "_Z", symbol)


def cubins_in(program: Elf) -> Iterator[tuple[int, memoryview]]:
    """The section has a container for each source file, and that has an entry for each architecture."""
    section, start = program.section(".nv_fatbin"), 0
    while start + 16 <= len(section):
        magic, _, header, size = struct.unpack_from("<IHHQ", section, start)
        if magic != _FATBIN or not header:
            start += 8
            continue
        entry, start = start + header, start + header + size
        while entry < start:
            kind, _, header, size, arch = struct.unpack_from("<HHIQ12xI", section, entry)
            image, entry = section[entry + header : entry + header + size], entry + max(header + size, 1)
            if kind == _CUBIN:
                if bytes(image[: len(MAGIC)]) != MAGIC:
                    raise Compressed
                yield arch, image


def of_cubin(cubin: Elf, arch: int) -> Iterator[Kernel]:
    symbols, info, position = list(cubin.symbols()), cubin.section(".nv.info"), 0
    facts: dict[tuple[str, int], int] = defaultdict(int)
    while position < len(info):
        form, attribute, size = struct.unpack_from("<BBH", info, position)
        if form == _WITH_SIZE and attribute in (_REGISTERS, _STACK):
            symbol, value = struct.unpack_from("<II", info, position + 4)
            facts[symbols[symbol].name, attribute] = value
        position += 4 + size * (form == _WITH_SIZE)
    sections = {section.name: section for section in cubin.sections}
    # A table in constant or global memory is part of every kernel that may read it.
    tables = b"".join(
        each.data for each in cubin.sections if re.fullmatch(r"\.nv\.(constant\d+|global\.init)", each.name)
    )
    common = hashlib.sha256(tables)
    for name in (name.removeprefix(".text.") for name in sections if name.startswith(".text.")):
        digest = common.copy()
        for part in filter(None, (sections.get(f"{kind}.{name}") for kind in (".text", ".nv.constant2"))):
            digest.update(part.data)
        shared = sections[f".nv.shared.{name}"].size if f".nv.shared.{name}" in sections else 0
        shared = max(0, shared - _RESERVED_SHARED * (arch >= _RESERVED_FROM))
        yield Kernel(name, f"sm_{arch}", digest.hexdigest(), facts[name, _REGISTERS], facts[name, _STACK], shared)


def _bundled(section: memoryview) -> Iterator[tuple[str, memoryview]]:
    if bytes(section[:4]) == b"CCOB":
        raise Compressed
    for bundle in re.finditer(_BUNDLE, section):
        position = bundle.end() + 8
        for _ in range(struct.unpack_from("<Q", section, bundle.end())[0]):
            start, size, length = struct.unpack_from("<QQQ", section, position)
            position += 24 + length
            if size and (arch := re.search(rb"gfx\w+", section[position - length : position])):
                yield arch[0].decode(), section[bundle.start() + start : bundle.start() + start + size]


def _of_amd(code: Elf, arch: str) -> Iterator[Kernel]:
    """A kernel's descriptor has its memory. Its registers are only in the note, as MessagePack with sorted keys."""
    symbols = {symbol.name: symbol for symbol in code.symbols(dynamic=True)}
    note = bytes(code.section(".note"))

    def content(name: str) -> memoryview:
        section = code.sections[symbols[name].section]
        return section.data[symbols[name].address - section.address :][: symbols[name].size]

    for name in (name for name in symbols if f"{name}.kd" in symbols):
        shared, local = struct.unpack_from("<II", content(f"{name}.kd"))
        count = re.compile(rb"\.vgpr_count([\0-\x7f]|\xcc.|\xcd..)", re.DOTALL).search(
            note, note.find(f"{name}.kd".encode())
        )
        registers = int.from_bytes(count[1][1:] or count[1], "big") if count else 0
        yield Kernel(name, arch, hashlib.sha256(content(name)).hexdigest(), registers, local, shared)
