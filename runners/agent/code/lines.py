"""Reads DWARF line tables, versions 2 to 5: which line of source each instruction came from."""

import posixpath
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from runners.agent.code.elf import Elf

_END_SEQUENCE, _SET_ADDRESS = 1, 2
_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE = range(5)
_NEGATE_STATEMENT, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 6, 8, 9
_PATH, _FOLDER = 1, 2
_STRING, _UNSIGNED = 0x08, 0x0F
_STRING_SECTIONS = {0x0E: ".debug_str", 0x1F: ".debug_line_str"}
_WIDTHS = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16}


@dataclass
class LineRun:
    """Of one stretch of machine code."""

    start: int = 0
    position: int = 0
    """Of the start in the section. In a cubin, a relocation there names the kernel."""
    rows: list[tuple[int, str, int]] = field(default_factory=list)
    """Address, path and line, where a statement begins. Other instructions may have been moved out of their branch."""


class _Cursor:
    def __init__(self, data: bytes, at: int) -> None:
        self.data, self.at = data, at

    def fixed(self, width: int) -> int:
        self.at += width
        return int.from_bytes(self.data[self.at - width : self.at], "little")

    def number(self, signed: bool = False) -> int:
        value = shift = 0
        while True:
            byte = self.data[self.at]
            self.at += 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value - (1 << shift) * bool(signed and byte & 0x40)

    def numbers(self, count: int) -> list[int]:
        return [self.number() for _ in range(count)]

    def text(self) -> str:
        start, self.at = self.at, self.data.index(b"\0", self.at) + 1
        return self.data[start : self.at - 1].decode(errors="replace")


def line_runs(program: Elf, wanted: Callable[[str], str | None]) -> Iterator[LineRun]:
    """With the rows of those source files for which `wanted` gives a path. Raises one of `elf.DAMAGED`."""
    data, end = program.unpacked(".debug_line"), 0
    strings = {form: program.unpacked(name) for form, name in _STRING_SECTIONS.items()}
    while end < len(data):
        cursor = _Cursor(data, end)
        end += 4 + cursor.fixed(4)
        if not 2 <= (version := cursor.fixed(2)) <= 5 or end > len(data):
            raise ValueError("no line table")
        cursor.at += 2 * (version == 5)
        first = cursor.fixed(4) + cursor.at
        step = cursor.fixed(1)
        cursor.at += 1 + (version >= 4)
        begins, least, spread, special = struct.unpack_from("<?bBB", data, cursor.at - 1)
        operands = data[cursor.at + 2 : cursor.at + 2 + special]
        cursor.at += 2 + special
        paths = [wanted(name) for name in (_files_of_5(cursor, strings) if version == 5 else _files(cursor))]
        if any(paths) and spread:
            yield from _run(_Cursor(data, first), end, dict(enumerate(paths)), (step, least, spread, begins), operands)


def _files(cursor: _Cursor) -> list[str]:
    folders, files = ["", *iter(cursor.text, "")], [""]
    for name in iter(cursor.text, ""):
        folder, _, _ = cursor.numbers(3)
        files.append(posixpath.join(folders[folder], name))
    return files


def _files_of_5(cursor: _Cursor, strings: dict[int, bytes]) -> list[str]:
    def value(form: int) -> str | int:
        if form in strings:
            return _Cursor(strings[form], cursor.fixed(4)).text()
        if form not in (_STRING, _UNSIGNED, *_WIDTHS):
            raise ValueError("an unknown form")
        return (
            cursor.text() if form == _STRING else cursor.number() if form == _UNSIGNED else cursor.fixed(_WIDTHS[form])
        )

    def table() -> list[dict[int, str | int]]:
        columns = [(cursor.number(), cursor.number()) for _ in range(cursor.fixed(1))]
        count = min(cursor.number(), len(cursor.data))
        return [{kind: value(form) for kind, form in columns} for _ in range(count)]

    folders = [str(each.get(_PATH)) for each in table()]
    return [posixpath.join(folders[0], folders[int(each.get(_FOLDER, 0))], str(each.get(_PATH))) for each in table()]


def _run(
    cursor: _Cursor, end: int, paths: dict[int, str | None], header: tuple[int, int, int, bool], operands: bytes
) -> Iterator[LineRun]:
    """`operands` has, at each standard opcode, how many it takes."""
    (step, least, spread, at_first), special = header, len(operands)
    run, address, file, line, begins = LineRun(), 0, 1, 1, at_first
    while cursor.at < end:
        code, ends = cursor.data[cursor.at], False
        cursor.at += 1
        if code >= special:
            address += (code - special) // spread * step
            line += least + (code - special) % spread
        elif code == _EXTENDED:
            after = cursor.number() + cursor.at
            if (kind := cursor.fixed(1)) == _SET_ADDRESS:
                position, address = cursor.at, cursor.fixed(after - cursor.at)
                run.start, run.position = (run.start, run.position) if run.position else (address, position)
            cursor.at, ends = after, kind == _END_SEQUENCE
        elif code in (_ADVANCE_PC, _CONST_ADD_PC):
            address += (cursor.number() if code == _ADVANCE_PC else (255 - special) // spread) * step
        elif code == _ADVANCE_LINE:
            line += cursor.number(signed=True)
        elif code == _SET_FILE:
            file = cursor.number()
        elif code == _FIXED_ADVANCE_PC:
            address += cursor.fixed(2)
        else:
            begins ^= code == _NEGATE_STATEMENT
            cursor.numbers(operands[code])
        if begins and (code >= special or code == _COPY) and (path := paths.get(file)):
            run.rows.append((address, path, line))
        if ends:
            run.rows = [row for row in run.rows if row[0] < address]
            yield run
            run, address, file, line, begins = LineRun(), 0, 1, 1, at_first
