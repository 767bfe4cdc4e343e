"""Brings a crawl of an older format up to date.

`MIGRATIONS[n]` turns format n - 1 into format n. All that a crawl needs run in one transaction, so after a kill or a
full disk it is still whole, in its old format. A change to the schema goes into both schema.sql files, and here.
"""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from crawler.errors import StoreError
from crawler.store.database import DAMAGED, FORMAT_VERSION, UNREADABLE_ROW, Database, Notify, ReadersInTheWay
from crawler.store.queries import indexing, origins, removal

_PROGRESS_EVERY_S = 2.0


class Sql(NamedTuple):
    """A step that is only statements. `both` run last, on either database."""

    sqlite: Sequence[str] = ()
    postgres: Sequence[str] = ()
    both: Sequence[str] = ()


# A step in Python works through its rows a batch at a time, and after each yields a phrase that says how far it is.
# It may be started again from the top, and sees the schema as the steps before it left it.
Step = Sql | Callable[[Database], AsyncIterator[str]]

_PLAIN_NAMES = Sql(
    postgres=[
        "ALTER TABLE addresses RENAME TO ips",
        "ALTER TABLE ips RENAME address TO ip",
        "ALTER INDEX addresses_pkey RENAME TO ips_pkey",
        "ALTER INDEX addresses_leased RENAME TO ips_leased",
    ],
    both=[
        "ALTER TABLE origins RENAME asker TO robots_host",
        "DROP INDEX origins_asker",
        "CREATE INDEX origins_robots_host ON origins (robots_host)",
        "ALTER TABLE hosts RENAME address TO ip",
        "ALTER TABLE hosts RENAME hold_s TO backoff_s",
    ],
)

# Format 1 took real pages for traps, so what it skipped is judged again. It goes before the renaming of the columns
# that the old triggers write.
_TRAPS = Sql(
    sqlite=["CREATE TABLE traps (site TEXT PRIMARY KEY, verdicts TEXT NOT NULL, lines BLOB)"],
    postgres=['CREATE TABLE traps (site text COLLATE "C" PRIMARY KEY, verdicts text NOT NULL, lines bytea)'],
    both=[
        "UPDATE urls SET state = 'queued', reason = 'reopened', detail = NULL, due_at = 0 WHERE reason = 'trap'",
        "CREATE INDEX urls_trapped ON urls (detail, host) WHERE reason = 'trap'",
    ],
)

_SCRIPTS = Sql(
    sqlite=[
        """CREATE TABLE scripts (
            url TEXT PRIMARY KEY, only_page INTEGER, fetched_at REAL NOT NULL,
            size INTEGER NOT NULL, packed BLOB NOT NULL
        )"""
    ],
    postgres=[
        """CREATE TABLE scripts (
            url text COLLATE "C" PRIMARY KEY, only_page bigint, fetched_at float8 NOT NULL,
            size integer NOT NULL, packed bytea NOT NULL
        )"""
    ],
    both=["CREATE INDEX scripts_of_one_page ON scripts (only_page) WHERE only_page IS NOT NULL"],
)

_SEARCH = Sql(
    postgres=[
        "DROP TABLE search",
        """CREATE TABLE search (
            id bigint PRIMARY KEY,
            host text COLLATE "C" NOT NULL,
            size integer NOT NULL,
            title text COLLATE "C" NOT NULL,
            text text COLLATE "C" NOT NULL,
            counts jsonb NOT NULL
        ) WITH (toast_tuple_target = 400)""",
        """DO $$ BEGIN
            ALTER TABLE search ALTER text SET COMPRESSION lz4, ALTER counts SET COMPRESSION lz4;
        EXCEPTION WHEN feature_not_supported THEN
        END $$""",
        """CREATE FUNCTION search_keys(id bigint, host text, counts jsonb) RETURNS text[]
        LANGUAGE sql IMMUTABLE COST 100000
        RETURN ARRAY(SELECT jsonb_object_keys(counts))
            || ARRAY['@' || host, '^' || greatest(length(ltrim(id::bit(64)::text, '0')), 10)::text]""",
        """CREATE INDEX search_words ON search USING gin (search_keys(id, host, counts))
        WITH (gin_pending_list_limit = 16384)""",
        "ALTER INDEX search_words ALTER 1 SET STATISTICS 0",
        'CREATE TABLE words (word text COLLATE "C" NOT NULL, page bigint)',
        "CREATE INDEX words_in_order ON words (word)",
        "CREATE INDEX words_page ON words (page)",
    ]
)

_CHECKS = Sql(
    sqlite=[
        """CREATE TABLE checks (
            url TEXT PRIMARY KEY, reason TEXT NOT NULL, detail TEXT, status INTEGER, target TEXT,
            checked_at REAL NOT NULL
        )"""
    ],
    postgres=[
        """CREATE TABLE checks (
            url text COLLATE "C" PRIMARY KEY, reason text NOT NULL, detail text, status integer, target text,
            checked_at float8 NOT NULL
        )"""
    ],
)

MIGRATIONS: dict[int, list[Step]] = {
    2: [
        _TRAPS,
        _PLAIN_NAMES,
        _SCRIPTS,
        _SEARCH,
        _CHECKS,
        Sql(sqlite=["CREATE TABLE search_entries (id INTEGER PRIMARY KEY, packed BLOB NOT NULL)"]),
        Sql(postgres=["ALTER TABLE crawlers ADD COLUMN wanted text[] COLLATE \"C\" NOT NULL DEFAULT '{}'"]),
        Sql(
            both=[
                "ALTER TABLE origins ADD COLUMN tdm_owed INTEGER NOT NULL DEFAULT 0",
                "CREATE INDEX origins_owing_tdm ON origins (host) WHERE tdm_owed = 1",
            ]
        ),
        Sql(
            sqlite=["CREATE TABLE unread (id INTEGER PRIMARY KEY, fetched_at REAL NOT NULL)"],
            postgres=["CREATE TABLE unread (id bigint PRIMARY KEY, fetched_at float8 NOT NULL)"],
        ),
        origins.upgrade_from_format_1,
        indexing.rebuild,  # format 1 may have been folded by another Python. It reads today's columns, so it goes last
    ],
}


async def upgrade(db: Database, version: int, notify: Notify) -> None:
    """Runs inside a transaction that has the crawl to itself."""
    notify(f"Upgrading {db.name} from format {version} to {FORMAT_VERSION}. It is safe to interrupt.")
    reported_at = time.monotonic()
    for number in range(version + 1, FORMAT_VERSION + 1):
        for step in MIGRATIONS[number]:
            if isinstance(step, Sql):
                for statement in (*(step.postgres if db.shared else step.sqlite), *step.both):
                    await db.fetch(statement)
                continue
            try:
                async for progress in step(db):
                    if isinstance(progress, indexing.Loss) or time.monotonic() - reported_at >= _PROGRESS_EVERY_S:
                        reported_at = time.monotonic()
                        notify(f"Upgrading {db.name}: {progress}")
            except UNREADABLE_ROW as error:
                raise StoreError(f"{db.name} {DAMAGED}") from error


async def finish(db: Database, notify: Notify) -> None:
    """After the commit: erases what the steps deleted. If a reader prevents that, the next run does it."""
    with suppress(ReadersInTheWay):
        await removal.scrub_if_needed(db)
    notify(f"Upgraded {db.name}.")
