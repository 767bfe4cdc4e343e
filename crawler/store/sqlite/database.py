"""The store protocol on one SQLite file: one writing connection, under a lock, and any number of readers."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, Self

import aiosqlite

from crawler.content import unpack
from crawler.errors import NoCrawl, StoreError
from crawler.index_entries import unpack_columns
from crawler.model.frontier import Forgotten
from crawler.model.pages import IndexEntry
from crawler.store import migrations
from crawler.store.database import FORMAT_VERSION, Notify, Query, ReadersInTheWay, Row, T, Within, cannot_upgrade
from crawler.store.sqlite import search as sqlite_search
from crawler.store.sqlite.file import (
    APPLICATION_ID,
    NOT_WRITABLE,
    check_health,
    check_library,
    explained,
    format_of,
    read_only,
)
from crawler.store.sqlite.sidecars import Inbox, InUse, Upgrading, WriterLock

_MAX_PARAMETERS = 32_000
_INDEX_COLUMNS = "id bigint, title text, text text"
_WRITER_PRAGMAS = """
    PRAGMA page_size = 4096;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON; -- on macOS a plain fsync leaves the data in the drive's cache
    PRAGMA checkpoint_fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA cache_size = -32768;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 8192;
    PRAGMA journal_size_limit = 67108864;
"""


class Sqlite:
    shared = False
    json_array = "json_array"
    json_aggregate = "json_group_array"
    json_strings = "json_each({})"
    skip_locked = ""

    def __init__(self, name: str, connection: aiosqlite.Connection, lock: WriterLock | None = None) -> None:
        self.name = name
        self._connection = connection
        self._lock = lock
        self._inbox = Inbox(Path(name))
        self._one_at_a_time = asyncio.Lock()
        self._has_vocabulary = False

    @classmethod
    async def open(cls, name: str, write: bool, notify: Notify) -> Self:
        check_library()
        waiting = False
        while (version := format_of(name)) is not None and version < FORMAT_VERSION:
            try:
                await cls._upgrade(name, notify)
            except Upgrading:
                if not waiting:
                    notify(f"Waiting for another command, which is upgrading {name}.")
                waiting = True
                await asyncio.sleep(0.2)
        if write:
            return await cls._open_to_write(name)
        if version is None:
            raise NoCrawl(f"There is no crawl in {name}. Start one with `crawler crawl URL`, or name one with --db.")
        with explained(name):
            return cls(
                name, await aiosqlite.connect(read_only(name), uri=True, isolation_level=None, cached_statements=4)
            )

    @classmethod
    async def temporary(cls, name: str) -> Self:
        """What outgrows the cache goes to a file that SQLite unlinks at once, so not even a kill leaves it behind."""
        check_library()
        with explained(name):
            connection = await aiosqlite.connect("", isolation_level=None, cached_statements=0)
            await connection.executescript("PRAGMA cache_size = -32768;" + _creation_script())
        return cls(name, connection)

    @classmethod
    async def _upgrade(cls, name: str, notify: Notify) -> None:
        path = Path(name).resolve()
        if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            raise cannot_upgrade(
                name, "you may not write to it or to its folder. Get that permission, or open a copy of the file."
            )
        try:
            database = await cls._open_to_write(name, upgrading=True)
        except Upgrading:
            raise
        except InUse:
            if format_of(name) == FORMAT_VERSION:  # another command has just upgraded it
                return
            raise cannot_upgrade(name, "an older crawler is still running on it. Stop it, then try again.") from None

        async def work() -> None:
            await migrations.upgrade(database, version, notify)
            await database.fetch(f"PRAGMA user_version = {FORMAT_VERSION}")

        try:
            ((version,),) = await database.fetch("PRAGMA user_version")
            if version < FORMAT_VERSION:
                await database.fetch("PRAGMA temp_store = FILE")  # a step may rewrite more than memory holds
                await database.transact(work)
                await migrations.finish(database, notify)
        finally:
            await database.close()

    @classmethod
    async def _open_to_write(cls, name: str, *, upgrading: bool = False) -> Self:
        lock = WriterLock(Path(name), upgrading=upgrading)
        try:
            exists = format_of(name) is not None
            if exists and not os.access(name, os.W_OK):
                raise StoreError(f"{name} {NOT_WRITABLE}")
            if exists:
                check_health(name)
            with explained(name):
                # Statements differ with the size of their batch, and a cached one would hold on to its batch.
                connection = await aiosqlite.connect(
                    Path(name).resolve(), isolation_level=None, timeout=10, cached_statements=0
                )
        except BaseException:
            lock.release()
            raise
        database = cls(name, connection, lock)
        try:
            with explained(name):
                await connection.executescript(_WRITER_PRAGMAS + ("" if exists else _creation_script()))
        except BaseException:
            await database.close()
            raise
        return database

    async def fetch(self, sql: str, *parameters: Any) -> Sequence[Row]:
        with explained(self.name):
            return list(await self._connection.execute_fetchall(sql, parameters))

    async def bulk(self, columns: str, rows: Sequence[Row], sql: str, *parameters: Any) -> Sequence[Row]:
        if not rows:
            return []
        names = [column.split()[0] for column in columns.split(",")]
        marks = f"({','.join('?' * len(names))})"
        step = _MAX_PARAMETERS // len(names)
        found: list[Row] = []
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            batch = f"WITH batch({','.join(names)}) AS (VALUES {','.join([marks] * len(part))})"
            found += await self.fetch(f"{batch} {sql}", *chain.from_iterable(part), *parameters)
        return found

    def queue_heads(self, size: int) -> str:
        return f"""FROM batch CROSS JOIN urls ON urls.id IN (
            SELECT id FROM urls WHERE origin = batch.origin AND due_at IS NOT NULL
            ORDER BY due_at, depth, id LIMIT {size})"""

    async def transact(self, work: Callable[[], Awaitable[T]]) -> T:
        async with self._one_at_a_time:
            try:
                await self.fetch("BEGIN IMMEDIATE")
                result = await work()
                await self.fetch("COMMIT")
            except BaseException:
                await self._connection.interrupt()  # a cancelled statement would run on in its thread
                with suppress(sqlite3.Error):  # what is not committed is lost either way, and the cause matters more
                    await self._connection.rollback()
                raise
        return result

    async def lock(self, hosts: Callable[[], set[str]] | None = None) -> None:
        """There is no other writer."""

    async def now(self) -> float:
        return time.time()

    async def is_running(self) -> bool:
        return WriterLock.is_held(Path(self.name))

    async def index(self, entries: Sequence[tuple[int, IndexEntry]]) -> None:
        # The order matters: FTS5 starts a new segment whenever a row's id is below the one before.
        await self.bulk(
            _INDEX_COLUMNS,
            [(id, entry.title, entry.text) for id, entry in entries],
            "INSERT INTO search (rowid, title, text) SELECT * FROM batch",
        )
        packed = [(id, entry.packed) for id, entry in entries]
        await self.bulk("id bigint, packed bytea", packed, "INSERT INTO search_entries SELECT * FROM batch")

    async def settle_index(self) -> None:
        """FTS5 merges as it goes."""

    async def clear_index(self) -> None:
        await self.fetch("INSERT INTO search (search) VALUES ('delete-all')")
        await self.fetch("DELETE FROM search_entries")

    async def unindex(self, ids: Sequence[int]) -> None:
        for start in range(0, len(ids), 100):
            batch = [(id,) for id in ids[start : start + 100]]
            stored = await self.bulk(
                "id bigint",
                batch,
                """SELECT id, packed, content FROM batch JOIN search_entries USING (id) JOIN contents USING (id)
                ORDER BY id""",
            )
            await self.bulk(
                _INDEX_COLUMNS,
                await asyncio.to_thread(_indexed_words, stored),
                "INSERT INTO search (search, rowid, title, text) SELECT 'delete', * FROM batch",
            )
            await self.bulk("id bigint", batch, "DELETE FROM search_entries WHERE id IN (SELECT id FROM batch)")

    async def holders(self, query: Query, within: Within, limit: int) -> Sequence[int]:
        return await sqlite_search.holders(self, query, within, limit)

    async def matches(self, query: Query, within: Within, limit: int) -> Sequence[int]:
        return await sqlite_search.matches(self, query, within, limit)

    async def words_from(self, starts: Sequence[str], count: int) -> Sequence[str]:
        if not self._has_vocabulary:
            await self.fetch(sqlite_search.VOCABULARY)
            self._has_vocabulary = not self._connection.in_transaction
        return await sqlite_search.words_from(self, starts, count)

    async def scrub(self) -> None:
        """secure_delete zeroes freed pages. What remains is in old index segments and in the WAL."""
        await self.fetch("INSERT INTO search (search) VALUES ('optimize')")
        ((busy, _, _),) = await self.fetch("PRAGMA wal_checkpoint(TRUNCATE)")
        if busy:
            raise ReadersInTheWay(
                f"The content is out of every output, but another program is reading {self.name}, so its bytes "
                "could not be erased yet. Close that program and run the command again."
            )

    async def serve_removals(self, forget: Callable[[list[Forgotten]], Awaitable[int]]) -> None:
        await self._inbox.serve(forget)

    async def close(self) -> None:
        try:
            if self._lock:
                # With a reader still open, SQLite would leave the last commits in the WAL, where a copy misses them.
                with suppress(sqlite3.Error):
                    await self._connection.execute_fetchall("PRAGMA wal_checkpoint(PASSIVE)")
            await self._connection.close()
        finally:
            if self._lock:
                self._lock.release()


def _indexed_words(stored: Sequence[Row]) -> list[Row]:
    return [(id, *unpack_columns(packed, unpack(content))) for id, packed, content in stored]


def _creation_script() -> str:
    schema = Path(__file__).with_name("schema.sql").read_text()
    marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
    return f"BEGIN; {schema} {marks} COMMIT;"
