"""Copies a crawl from SQLite into PostgreSQL, in one transaction and in bounded memory."""

from collections.abc import Callable, Sequence
from os import fspath
from typing import NamedTuple

from crawler.errors import StoreError, UsageError
from crawler.store import Location, connect, is_postgres
from crawler.store.database import Database, Row
from crawler.store.queries import fleet, indexing, reads, writes

# Copied as they are, so many rows at a time.
_TABLES = {"traps": 20, "scripts": 20, "origins": 200, "hosts": 1000} | dict.fromkeys(
    ("meta", "urls", "nofollow", "checks", "scope", "trusted", "forgotten", "unread", "ticks"), 5000
)


class Moved(NamedTuple):
    urls: int
    pages: int


async def move(source: Location, target: Location, notify: Callable[[str], None]) -> Moved:
    """The source stays as it is. Nothing can write to it meanwhile."""
    if is_postgres(source) or not is_postgres(target):
        raise UsageError(
            "A crawl moves from a SQLite file to PostgreSQL: crawler move postgresql://USER@HOST/DATABASE --db FILE"
        )
    async with connect(source, notify=notify) as reader:  # a writer would make the file if it were missing
        await reads.settings(reader)
    async with connect(source, write=True) as old, connect(target, write=True, notify=notify) as new:
        return await new.transact(lambda: _copy(old, new, lambda what: notify(f"{fspath(source)}: {what}")))


async def _copy(old: Database, new: Database, tell: Callable[[str], None]) -> Moved:
    await new.lock()
    if await reads.stored_settings(new):
        raise StoreError(f"{new.name} already holds a crawl, and was left as it is. Move into an empty database.")
    urls = sum((await reads.totals(old)).values())
    tell(f"copying {urls:,} URLs")
    await new.fetch("ALTER TABLE urls DISABLE TRIGGER USER")  # the counts and the hosts' times are copied too
    for table in _TABLES:
        await _copy_table(old, new, table)
    await new.fetch("ALTER TABLE urls ENABLE TRIGGER USER")
    totals = await old.fetch("SELECT state, reason, n FROM totals")
    await new.bulk("state text, reason text, n bigint", totals, "INSERT INTO tallies SELECT 0, * FROM batch")
    await new.fetch("SELECT setval(pg_get_serial_sequence('urls', 'id'), max(id)) FROM urls")
    await fleet.free_hosts_of(new, fleet.SOLE_OWNER)  # if the last run was killed

    tell("copying and indexing the pages")
    pages = 0
    async for part in indexing.pages_with_entries(old):
        await writes.insert_pages(new, part)
        pages += len(part)
    await new.settle_index()
    await new.fetch(f"ANALYZE {', '.join(_TABLES)}, pages, contents, search")
    return Moved(urls, pages)


async def _copy_table(old: Database, new: Database, table: str) -> None:
    types = await new.fetch(
        """SELECT attname, typname FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = ?::regclass AND attnum > 0 ORDER BY attnum""",
        table,
    )
    columns, names = ", ".join(map(" ".join, types)), [name for name, _ in types]
    key = [name for (name,) in await old.fetch("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", table)]
    select, order = f"SELECT {', '.join(names)} FROM {table}", f"ORDER BY {', '.join(key)} LIMIT {_TABLES[table]}"
    following = f"{select} WHERE ({', '.join(key)}) > ({', '.join('?' * len(key))}) {order}"
    rows: Sequence[Row] = await old.fetch(f"{select} {order}")
    while rows:
        await new.bulk(columns, rows, f"INSERT INTO {table} SELECT * FROM batch")
        rows = await old.fetch(following, *(rows[-1][names.index(name)] for name in key))
