"""WARC 1.1: a response and a request for each page, kept file and redirect, and a metadata record for each removal."""

import asyncio
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from pathlib import Path
from typing import BinaryIO

import deflate

from crawler.codings import GZIP_MAGIC
from crawler.content import decoded_body
from crawler.errors import UsageError
from crawler.exports.destination import is_gzip, open_file
from crawler.exports.source import ExportSource
from crawler.exports.warc_records import Capture, RecordMaker
from crawler.model.pages import Content
from crawler.output.extracted import PageDraft
from crawler.output.page import moment
from crawler.output.scratch import scratch_database
from crawler.urls import without_route
from crawler.workers.ahead import map_ahead

_GROUP_BYTES = 256 << 10  # handing a single record to a thread would cost about as much as compressing it
_GROUPS_AHEAD = 8  # enough to keep the threads busy, and more would only take memory


async def write(source: ExportSource, out: Path | None) -> None:
    with open_file(out) as file:
        if file.isatty():
            raise UsageError("A WARC holds raw bytes, which could upset a terminal. Add --out crawl.warc.gz.")
        with scratch_database() as scratch:
            await source.choose_assets(scratch)
            await _write_records(source, file, out)


async def _write_records(source: ExportSource, file: BinaryIO, out: Path | None) -> None:
    groups = _grouped(_records(source, RecordMaker(source.user_agent), out))
    with ThreadPoolExecutor(2) as threads:

        def start(group: list[bytes]) -> asyncio.Future[list[bytes]] | None:
            return asyncio.wrap_future(threads.submit(_gzip_each, group)) if is_gzip(out) else None

        results = map_ahead(start, groups, lambda group: sum(map(len, group)), most_items=_GROUPS_AHEAD)
        async with aclosing(results):
            async for group, compressed in results:
                file.writelines(compressed or group)


def _gzip_each(records: list[bytes]) -> list[bytes]:
    """Separately, so that a replay tool can seek to each. warcio uses zlib's level 9, which is several times slower."""
    return [bytes(deflate.gzip_compress(record, 2)) for record in records]


async def _grouped(records: AsyncGenerator[bytes, None]) -> AsyncGenerator[list[bytes], None]:
    group, size = [], 0
    async with aclosing(records):
        async for record in records:
            group.append(record)
            if (size := size + len(record)) >= _GROUP_BYTES:
                yield group
                group, size = [], 0
    yield group


async def _records(source: ExportSource, maker: RecordMaker, out: Path | None) -> AsyncGenerator[bytes, None]:
    yield maker.info(out.name if out else None, source.report.purpose)
    async with aclosing(_captures(source)) as captures:
        async for capture in captures:
            for record in maker.exchange(capture) if isinstance(capture, Capture) else [maker.removal(capture)]:
                yield record


async def _captures(source: ExportSource) -> AsyncGenerator[Capture | str, None]:
    """A URL alone stands for its removal."""
    async with source.items() as items:
        async for item in items:
            if not isinstance(item, PageDraft):
                yield item.url
                continue
            page, content = item.page, item.content
            if rendering := content.rendering:
                shell = rendering.wire_headers, rendering.wire_body or b""
                yield Capture(without_route(page.url), page.fetched_at, page.status, *shell)
                async for part in source.parts.of(rendering):
                    yield Capture(part.url, moment(part.fetched_at), part.status or 200, part.headers, part.body or b"")
            else:
                yield Capture(page.url, page.fetched_at, page.status, content.headers, *_body(content))
    async for url in source.redirects():
        if (status := url.status or 302) >= 300:  # a script's redirect never came over the wire
            yield Capture(url.url, moment(url.fetched_at or 0), status, [("Location", url.target or "")], b"")


def _body(content: Content) -> tuple[bytes, str]:
    """With its coding. As they are installed, pywb and warcio cannot undo Brotli or Zstandard, and show raw bytes."""
    stored = content.raw_body or b""
    if content.coding == "gzip" and stored.startswith(GZIP_MAGIC):
        return stored, content.coding
    return decoded_body(content), ""
