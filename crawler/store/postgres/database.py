"""The store protocol on a PostgreSQL database, in a schema of its own. Any number of crawlers can write at once."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from typing import Any, Self

import asyncpg

from crawler.errors import NoCrawl, StoreError
from crawler.model.frontier import Forgotten
from crawler.model.pages import IndexEntry
from crawler.store import migrations
from crawler.store.database import FORMAT_VERSION, Notify, Query, Row, T, Within, cannot_upgrade, check_format
from crawler.store.postgres import search as postgres_search
from crawler.store.postgres.connection import SCHEMA, Connection, ConnectionPool, ServerClock
from crawler.store.postgres.errors import LOST
from crawler.store.postgres.statements import bulk_statements, statement
from crawler.store.postgres.vocabulary import Vocabulary
from crawler.store.queries import fleet

# VACUUM FULL locks everyone out of a table. Up to this size that lasts only seconds.
REWRITE_BYTES = 256 << 20
_PAGE_TABLES = ("pages", "contents", "search", "words", "origins")  # a robots.txt may have been a page

# Keys of advisory locks. Writers share the gate, unless one needs the crawl to itself.
_GATE, _SETUP = 0x5043727701, 0x5043727702
_TIME = "date_part('epoch', clock_timestamp())"
# A receipt makes a retried transaction count once. This waits for an earlier attempt that is still open, and returns
# no row if that attempt committed.
# pg_xact_status could not tell: after a crash, the id of a transaction that left no trace is given out again.
_TAKE_RECEIPT = f"""INSERT INTO receipts VALUES (?, ?) ON CONFLICT (writer)
    DO UPDATE SET serial = excluded.serial WHERE receipts.serial < excluded.serial RETURNING {_TIME}"""
_MAY_ALTER = """SELECT pg_has_role(relowner, 'USAGE') AND current_setting('transaction_read_only') = 'off'
    FROM pg_class WHERE oid = 'urls'::regclass"""
# For a user who does not own the index, that is left to autovacuum.
_EMPTY_PENDING_LIST = """SELECT gin_clean_pending_list(oid) FROM pg_class
    WHERE oid = 'search_words'::regclass AND pg_has_role(relowner, 'USAGE')"""
_MERGE_TALLIES = """
    WITH ended AS (
        DELETE FROM tallies WHERE session <> 0 AND session NOT IN (SELECT pid FROM pg_stat_activity) RETURNING *)
    INSERT INTO tallies SELECT 0, state, reason, sum(n) FROM ended GROUP BY state, reason
    ON CONFLICT (session, state, reason) DO UPDATE SET n = tallies.n + excluded.n"""


class Postgres:
    shared = True
    json_array = "json_build_array"
    json_aggregate = "json_agg"
    json_strings = "json_array_elements_text(CAST({} AS json))"
    skip_locked = "FOR UPDATE SKIP LOCKED"

    def __init__(self, connections: ConnectionPool) -> None:
        self.name = connections.name
        self._connections = connections
        self._clock = ServerClock()
        self._transaction: ContextVar[Connection | None] = ContextVar("transaction", default=None)
        self._one_at_a_time = asyncio.Lock()
        self._writer, self._serials = os.urandom(16).hex(), count(1)
        self._has_receipt = False
        self._vocabulary = Vocabulary(self)

    @classmethod
    async def open(cls, dsn: str, write: bool, notify: Notify) -> Self:
        database = cls(ConnectionPool(dsn, write, notify))
        try:
            await database._connections.open()
            for _ in range(3):  # each reading narrows the clock's error
                await database._clock.set_by(database._value(f"SELECT {_TIME}"))
            if write:
                await database._prepare(notify)
            elif (version := await database._format()) is None:
                raise NoCrawl(f"There is no crawl in {database.name}. Start one with `crawler crawl URL --db ...`.")
            elif version < FORMAT_VERSION:
                await (await cls.open(dsn, True, notify)).close()
        except BaseException:
            await database.close()
            raise
        return database

    async def fetch(self, sql: str, *parameters: Any) -> Sequence[Row]:
        return await self._run(*statement(sql, parameters))

    async def bulk(self, columns: str, rows: Sequence[Row], sql: str, *parameters: Any) -> Sequence[Row]:
        found: list[Row] = []
        for part in bulk_statements(columns, rows, sql, parameters) if rows else ():
            found += await self._run(*part)
        return found

    def queue_heads(self, size: int) -> str:
        return f"""FROM batch CROSS JOIN LATERAL (
            SELECT * FROM urls WHERE origin = batch.origin AND due_at IS NOT NULL
            ORDER BY due_at, depth, id LIMIT {size}) urls"""

    async def transact(self, work: Callable[[], Awaitable[T]]) -> T:
        results: list[T] = []

        async def unless_done() -> None:
            if await self._clock.set_by(self._value(_TAKE_RECEIPT, self._writer, serial)):
                results[:] = [await work()]

        async with self._one_at_a_time:
            serial, self._has_receipt = next(self._serials), True
            await self._connections.persist(lambda connection: self._within(connection, unless_done))
        return results[0]

    async def lock(self, hosts: Callable[[], set[str]] | None = None) -> None:
        if hosts is None:
            await self.fetch(f"SELECT pg_advisory_xact_lock({_GATE})")
            return
        await self.fetch(f"SELECT pg_advisory_xact_lock_shared({_GATE})")
        await self.bulk(
            "name text",
            [(name,) for name in sorted(hosts())],
            "INSERT INTO host_locks SELECT name FROM batch ON CONFLICT (name) DO UPDATE SET name = '' WHERE FALSE",
        )

    async def now(self) -> float:
        return self._clock.now()

    async def is_running(self) -> bool:
        return bool(await self.fetch(f"SELECT 1 FROM crawlers WHERE expires_at > {_TIME} LIMIT 1"))

    async def index(self, entries: Sequence[tuple[int, IndexEntry]]) -> None:
        await postgres_search.index(self, entries, self._vocabulary)

    async def settle_index(self) -> None:
        await self.fetch(_EMPTY_PENDING_LIST)

    async def clear_index(self) -> None:
        await self.fetch("TRUNCATE search, words")

    async def unindex(self, ids: Sequence[int]) -> None:
        await self.bulk("id bigint", [(id,) for id in ids], "DELETE FROM search WHERE id IN (SELECT id FROM batch)")
        await self._vocabulary.doubt(ids)

    async def holders(self, query: Query, within: Within, limit: int) -> Sequence[int]:
        return await postgres_search.holders(self, query, within, limit)

    async def matches(self, query: Query, within: Within, limit: int) -> Sequence[int]:
        return await postgres_search.matches(self, query, within, limit)

    async def words_from(self, starts: Sequence[str], count: int) -> Sequence[str]:
        return await self._vocabulary.words_from(starts, count)

    async def scrub(self) -> None:
        """A plain VACUUM only frees the space to be overwritten. ANALYZE renews the samples that the planner keeps."""
        await self._vocabulary.prune()
        size = await self._value("SELECT " + " + ".join(f"pg_total_relation_size('{name}')" for name in _PAGE_TABLES))
        await self.fetch(f"VACUUM (FULL {size <= REWRITE_BYTES}, ANALYZE) {', '.join(_PAGE_TABLES)}")

    async def serve_removals(self, forget: Callable[[list[Forgotten]], Awaitable[int]]) -> None:
        """Any process can write for itself."""

    async def close(self) -> None:
        async def drop_receipt(connection: Connection) -> None:
            with self._connections.watching(connection):
                await connection.execute("DELETE FROM receipts WHERE writer = $1", self._writer)

        try:
            if self._has_receipt:
                with suppress(*LOST, asyncpg.PostgresError):  # one that is left behind does no harm
                    await asyncio.wait_for(self._connections.once(drop_receipt), 0.5)
        finally:
            self._connections.close()

    async def _run(self, sql: str, values: Sequence[Any]) -> list[Row]:
        async def attempt(connection: Connection) -> list[Row]:
            with self._connections.watching(connection):
                return list(map(tuple, await connection.fetch(sql, *values)))

        connection = self._transaction.get()
        return await (self._connections.persist(attempt) if connection is None else attempt(connection))

    async def _value(self, sql: str, *parameters: Any) -> Any:
        rows = await self.fetch(sql, *parameters)
        return rows[0][0] if rows else None

    async def _within(self, connection: Connection, work: Callable[[], Awaitable[None]]) -> None:
        """One attempt at a transaction. If it fails, its connection is dropped, which rolls it back."""
        token = self._transaction.set(connection)
        try:
            await self._script("BEGIN")
            await work()
            await self._script("COMMIT")
        finally:
            self._transaction.reset(token)

    async def _script(self, sql: str) -> None:
        connection = self._transaction.get()
        assert connection
        with self._connections.watching(connection):
            await connection.execute(sql)

    async def _prepare(self, notify: Notify) -> None:
        """Creates or upgrades the crawl if it needs that. Of several crawlers that start at once, the first does it."""

        async def work() -> None:
            await self.fetch(f"SELECT pg_advisory_xact_lock({_SETUP})")
            version = await self._format()
            if version is None:
                await self._create()
            elif version < FORMAT_VERSION:
                await self._upgrade(version, notify)
            else:
                await self.fetch(_MERGE_TALLIES)

        found = await self._format()
        await self._connections.persist(lambda connection: self._within(connection, work))
        if found is not None and found < FORMAT_VERSION:
            await migrations.finish(self, notify)

    async def _upgrade(self, version: int, notify: Notify) -> None:
        if not await self._value(_MAY_ALTER):
            raise cannot_upgrade(
                self.name,
                "this user or server may not change its tables. Open it once on the primary server, as the user who "
                "started the crawl.",
            )
        await self.lock()
        await self.fetch("LOCK TABLE crawlers")  # so that no older crawler joins meanwhile
        if await self.is_running():
            raise cannot_upgrade(
                self.name,
                "an older crawler is still running on it. Stop it on every machine, then try again. "
                "One that was killed counts as running for 20 s.",
            )
        await migrations.upgrade(self, version, notify)
        await self._script(_sql("triggers.sql"))
        for (owner,) in await self.fetch("SELECT id FROM crawlers"):  # one that is only frozen must not commit again
            await fleet.leave(self, owner)
        await self.fetch("UPDATE format SET version = ?", FORMAT_VERSION)

    async def _create(self) -> None:
        if (encoding := await self._value("SHOW server_encoding")) != "UTF8":
            raise StoreError(
                f"{self.name} stores text as {encoding}, which cannot hold every page. "
                "Make a database with `createdb --encoding UTF8 --template template0`."
            )
        # IF NOT EXISTS would need the right to make a schema, which the owner of an empty one can do without.
        if not await self.fetch("SELECT 1 FROM pg_namespace WHERE nspname = ?", SCHEMA):
            await self._script(f"CREATE SCHEMA {SCHEMA}")
        await self._script(_sql("schema.sql") + _sql("triggers.sql"))
        await self.fetch("INSERT INTO format VALUES (?)", FORMAT_VERSION)

    async def _format(self) -> int | None:
        """None if our schema is missing or empty. Refuses a foreign or newer one, without writing to it."""
        rows = await self.fetch(
            "SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = ?", SCHEMA
        )
        if not rows:
            return None
        if not {("format",), ("urls",)} <= set(rows):
            raise StoreError(
                f"The schema {SCHEMA} in {self.name} is not a crawl, and was left as it is. "
                "Name another database with --db."
            )
        return check_format(self.name, await self._value(f"SELECT version FROM {SCHEMA}.format"))


def _sql(name: str) -> str:
    return Path(__file__).with_name(name).read_text()
