"""Reduces an object file to what a linker would load: code, data, relocations and exported symbols.

Debug information names a schedule's variables, and build attributes list the target's features, so both
differ between files whose code doesn't. A format that isn't known here is taken whole.
"""

import hashlib
import struct
from collections.abc import Iterator
from typing import NamedTuple

_ELF_MACHINES = {3: "i386", 21: "ppc64", 40: "arm", 62: "x86_64", 183: "aarch64", 243: "riscv"}
_SYMTAB, _RELA, _NOBITS, _REL = 2, 4, 8, 9
_ALLOC = 0x2
_MACHO_64 = b"\xcf\xfa\xed\xfe"
_LC_SYMTAB, _LC_SEGMENT_64 = 0x2, 0x19
_ZERO_FILLED = {0x1, 0xC, 0x12}
_DEBUG_SEGMENT = b"__DWARF"


class _ElfSection(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def digest(file: bytes) -> str:
    """Return a hash that is equal for two object files only if they load as the same code."""
    parts: list[object] = [file]
    if file[:4] == b"\x7fELF" and file[5] == 1 and int.from_bytes(file[18:20], "little") in _ELF_MACHINES:
        parts = list(_elf(file)) or parts
    elif file[:4] == _MACHO_64:
        parts = list(_macho(file))
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _elf(file: bytes) -> Iterator[object]:
    wide = file[4] == 2
    word = "Q" if wide else "I"
    *_, table, flags, _, _, _, size, count, names = struct.unpack_from(f"<3{word}I6H", file, 24)
    if not count:  # too many sections for the header to count
        return
    yield file[:20], flags
    layout = f"<II4{word}II2{word}"
    sections = [
        _ElfSection(*struct.unpack_from(layout, file, table + size * index)) for index in range(count)
    ]
    titles = {index: _text(file, sections[names].offset + each.name) for index, each in enumerate(sections)}

    def content(section: _ElfSection) -> bytes:
        return b"" if section.type == _NOBITS else file[section.offset : section.offset + section.size]

    symbols: list[object] = []
    for section in (each for each in sections if each.type == _SYMTAB):
        for row in struct.iter_unpack("<IBBHQQ" if wide else "<IIIBBH", content(section)):
            name, info, other, home, value, extent = row if wide else (row[0], *row[3:], *row[1:3])
            place = titles.get(home, home), value
            exported = info >> 4 and (_text(file, sections[section.link].offset + name), info, other, extent)
            symbols.append((place, exported))
            if exported:
                yield symbols[-1]
    for index, section in enumerate(sections):
        if section.flags & _ALLOC:
            yield (
                titles[index],
                section.type,
                section.flags,
                section.alignment,
                section.size,
                content(section),
            )
        elif section.type in {_REL, _RELA} and sections[section.info].flags & _ALLOC:
            row_layout = f"<{2 + (section.type == _RELA)}{word}"
            for offset, info, *addend in struct.iter_unpack(row_layout, content(section)):
                symbol, kind = divmod(info, 2**32 if wide else 2**8)
                yield titles[section.info], offset, kind, symbols[symbol], addend


def _macho(file: bytes) -> Iterator[object]:
    yield file[:16]
    headers: list[tuple[bytes, bytes, int, int, int, int, int, int, int]] = []
    table = count = strings = 0
    start = 32
    for _ in range(struct.unpack_from("<I", file, 16)[0]):
        command, length = struct.unpack_from("<II", file, start)
        if command == _LC_SEGMENT_64:
            headers += struct.iter_unpack("<16s16sQQ5I12x", file[start + 72 : start + length])
        elif command == _LC_SYMTAB:
            table, count, strings = struct.unpack_from("<3I", file, start + 8)
        start += length
    # Sections count from 1. Unwind tables follow the debug sections, so addresses are taken from their own.
    homes = [(b"", 0), *((header[0] + header[1], header[2]) for header in headers)]
    symbols: list[object] = []
    for name, kind, home, description, value in struct.iter_unpack(
        "<IBBHQ", file[table : table + 16 * count]
    ):
        exported = kind & 1 and _text(file, strings + name)
        symbols.append((homes[home][0], value - homes[home][1], kind, description, exported))
        if exported:
            yield symbols[-1]
    for title, segment, _, size, offset, alignment, relocations, many, flags in headers:
        if segment.rstrip(b"\0") == _DEBUG_SEGMENT:
            continue
        content = b"" if flags & 0xFF in _ZERO_FILLED else file[offset : offset + size]
        yield title, segment, size, alignment, flags, content
        for place, info in struct.iter_unpack("<II", file[relocations : relocations + 8 * many]):
            how, number = divmod(info, 2**24)
            yield place, how, symbols[number] if how & 8 else number


def _text(file: bytes, start: int) -> bytes:
    return file[start : file.index(b"\0", start)]
