"""Reads a seed list as a stream."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from crawler.errors import UsageError
from crawler.seeds.layout import Layout, find_layout
from crawler.seeds.rows import MAX_LINE_LENGTH, Line, Row, holds_data, name_of, read_lines, split_rows
from crawler.seeds.seed import NotAUrl, Seed, is_url, listed_seed

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2**18
_PRIVATE_KEY = re.compile(
    r"-----BEGIN .{0,40}PRIVATE KEY"
    r"|MC4CAQAwBQYDK2Vw"  # how an Ed25519 key starts, should its header be missing
    r"""|["']d\\?["'] *: *\\?["']"""  # the name of a JSON Web Key's secret
    r"(?=[a-z\d_-]*[A-Z])[\w-]{43}",  # its value, which has capitals where a URL's slug has none
    re.ASCII,
)


def read_seeds(source: str | Path, on_bad_line: Callable[[int, str], None]) -> Iterator[Seed]:
    """The seeds in a file, or in standard input for "-". `on_bad_line` gets a line's number and what is wrong with it.

    A list that cannot be opened, is not text or is ambiguous raises UsageError here, before any seed is given out.
    """
    lines = _refusing_keys(read_lines(source), source)
    sample = _take_sample(lines)
    try:
        layout = find_layout(sample, saved_as_table=Path(source).suffix.lower() in (".csv", ".tsv"))
    except UsageError as error:
        raise UsageError(f"{name_of(source)}: {error}") from None
    return _seeds(split_rows(chain(sample, lines), layout.separator), layout, on_bad_line)


def _refusing_keys(lines: Iterator[Line], source: str | Path) -> Iterator[Line]:
    """Each bad line is quoted, which would put a key in a log."""
    for line in lines:
        if _PRIVATE_KEY.search(line[1]):
            raise UsageError(f"{name_of(source)} holds a private key. Give --seeds a list of web addresses.")
        yield line


def _take_sample(lines: Iterator[Line]) -> list[Line]:
    sample: list[Line] = []
    characters = 0
    for number, text in lines:
        # Once there is a quote, a line that looks like a comment may lie inside a cell.
        if holds_data(text) or (sample and '"' in text):
            sample.append((number, text))
            characters += len(text)
        if len(sample) == _SAMPLE_LINES or characters > _SAMPLE_CHARACTERS:
            break
    return sample


def _seeds(rows: Iterable[Row], layout: Layout, on_bad_line: Callable[[int, str], None]) -> Iterator[Seed]:
    among_hosts = bool(layout.separator or layout.header)
    for number, cells in rows:
        if number < layout.header_line and any(map(is_url, cells[layout.column : layout.column + 1])):
            on_bad_line(number, f"It stands above the header on line {layout.header_line}. Move it down to crawl it.")
        elif number > layout.header_line and cells != layout.header:
            try:
                seed = listed_seed(_url_cell(cells, layout), among_hosts)
            except UsageError as problem:
                on_bad_line(number, str(problem))
            else:
                yield seed


def _url_cell(cells: list[str], layout: Layout) -> str:
    if len(cells[0]) > MAX_LINE_LENGTH:
        raise UsageError(f"It is longer than the limit of {MAX_LINE_LENGTH} characters. Give one address a line.")
    cell = cells[layout.column] if layout.column < len(cells) else ""
    if not cell.strip():
        raise UsageError(f"It has no web address in column {layout.column + 1}.")
    # A row with cells to spare may have been split inside its URL, unless that ends with the host's name.
    if layout.separator not in (None, "\t") and any(cells[layout.width :]) and "/" in cell.replace("//", "", 1):
        if layout.column < layout.width - 1:
            raise NotAUrl(cell, f"may be cut short, as its row has over {layout.width} cells. Put quotes round it")
        return (layout.separator or "").join(cells[layout.column :])
    return cell
