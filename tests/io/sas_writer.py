"""Writes .sas7bdat files with deleted rows, which ReadStat's writer cannot produce."""

import struct

import numpy as np

PAGE_SIZE = 4096
ROWS_PER_PAGE = 50
MAGIC = bytes(12) + bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011")
META_PAGE, DATA_PAGE, MIXED_PAGE, HAS_BITMAP = 0, 0x100, 0x200, 0x80
SKIPPED, COMPRESSED = 1, 4
BITMAP_GAP = 24


class SasWriter:
    """`word_size` is 4 or 8, and `byte_order` is "<" or ">". All columns are doubles."""

    def __init__(self, word_size, byte_order):
        self.word_size, self.byte_order = word_size, byte_order

    def pack_values(self, layout, *values):
        """In `layout`, W is a signed word."""
        word = "q" if self.word_size == 8 else "i"
        return struct.pack(self.byte_order + layout.replace("W", word), *values)

    def build_header(self, page_count):
        alignment = 0x33 if self.word_size == 8 else 0x22
        header = bytearray(MAGIC.ljust(164 + 32 + self.word_size - 4, b"\0"))
        header[32], header[35], header[37] = alignment, alignment, self.byte_order == "<"
        header[70] = 20  # UTF-8
        header += self.pack_values("iiW8x", PAGE_SIZE, PAGE_SIZE, page_count) + b"9.0401M6"
        return bytes(header.ljust(PAGE_SIZE, b"\0"))

    def build_list(self, signature, entries):
        padding = bytes(4 + self.word_size)
        return self.pack_values("WH6x", signature, len(entries) + 8) + entries + padding

    def build_metadata(self, names, is_deleted):
        counts = [8 * len(names), len(is_deleted), int(sum(is_deleted)), *[0] * 7, ROWS_PER_PAGE]
        row_size = (b"\xf7" * 4).ljust(5 * self.word_size, b"\0") + self.pack_values("11W", *counts)
        text = bytes(28) + "".join(f"{name:8}" for name in names).encode()
        references = [
            self.pack_values("3H2x", 0, 36 + 8 * k, len(name)) for k, name in enumerate(names)
        ]
        attributes = [self.pack_values("WIHBx", 8 * k, 8, 0, 1) for k in range(len(names))]
        subheaders = [
            row_size.ljust(480, b"\0"),
            (b"\xf6" * 4).ljust(self.word_size, b"\0") + self.pack_values("WW", len(names), 0),
            self.build_list(-3, text),
            self.build_list(-1, b"".join(references)),
            self.build_list(-4, b"".join(attributes)),
        ]
        return [(subheader, 0, False) for subheader in subheaders]

    def build_page(self, page_type, subheaders, rows=(), is_deleted=()):
        """A subheader is its contents, its compression byte, and whether it is a row."""
        page_type |= HAS_BITMAP if any(is_deleted) else 0
        block_count = len(subheaders) + len(rows)
        page_start = self.pack_values(
            "4W3H2x", 0, 0, 0, BITMAP_GAP, page_type, block_count, len(subheaders)
        )
        page_end = b""
        for contents, compression, is_row in subheaders:
            page_end = contents + page_end
            pointer = self.pack_values(
                "WWBB", PAGE_SIZE - len(page_end), len(contents), compression, is_row
            )
            page_start += pointer.ljust(3 * self.word_size, b"\0")
        page_start += bytes(-len(page_start) % 8) + b"".join(rows) + bytes(BITMAP_GAP)
        page_start += np.packbits(np.array(is_deleted, bool)).tobytes()
        return page_start.ljust(PAGE_SIZE - len(page_end), b"\0") + page_end

    def build_file(self, frame, is_deleted, compression=None):
        """`compression` is the compression byte of the rows that are not deleted, or None."""
        rows = [row.tobytes() for row in frame.to_numpy(self.byte_order + "f8")]
        metadata = self.build_metadata(list(frame), is_deleted)
        pages = [] if compression is None else [self.build_page(META_PAGE, metadata)]
        for first in range(0, len(rows), ROWS_PER_PAGE):
            page_rows = rows[first : first + ROWS_PER_PAGE]
            flags = is_deleted[first : first + ROWS_PER_PAGE]
            if compression is None:
                page_type, subheaders = (DATA_PAGE, []) if pages else (MIXED_PAGE, metadata)
                pages.append(self.build_page(page_type, subheaders, page_rows, flags))
                continue
            # The run-length command 0x80 + n copies n + 1 bytes.
            prefix = bytes([0x80 + len(rows[0]) - 1]) if compression & COMPRESSED else b""
            subheaders = [
                (prefix + row, compression | SKIPPED * int(flag), True)
                for row, flag in zip(page_rows, flags, strict=True)
            ]
            pages.append(self.build_page(META_PAGE, subheaders))
        return self.build_header(len(pages)) + b"".join(pages)
