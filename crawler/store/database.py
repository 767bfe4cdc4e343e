"""The store protocol: what a database has to offer, so that each query above it is written once.

Statements use `?` for parameters and the SQL that SQLite and PostgreSQL share. Booleans are stored as 0 and 1,
and nested records as JSON text. A database keeps the counts (`totals`, `hosts.queued`, `hosts.indexed`) itself,
and when a URL joins the queue it makes the rows of its origin and host and wakes the host: `due_at` now, `backoff_s` 0.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec
import zstandard

from crawler.errors import StoreError
from crawler.model.frontier import Forgotten
from crawler.model.pages import IndexEntry

FORMAT_VERSION = 2
TITLE_WEIGHT = 10  # a word in a title counts as so many in the text
DAMAGED = "is damaged. Restore it from a copy, or start a new crawl with another --db."
UNREADABLE_ROW = (msgspec.DecodeError, zstandard.ZstdError)  # what the stored form of a damaged record raises

T = TypeVar("T")
Row = Sequence[Any]
Notify = Callable[[str], None]  # hears a sentence for the user


class ReadersInTheWay(StoreError):
    """Deleted content could not be erased yet."""


def check_format(name: str, version: int) -> int:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{name} was written by a newer polite-crawler (format {version}; this one reads up to {FORMAT_VERSION}) "
            "and was left as it is. Upgrade polite-crawler to open it."
        )
    return version


def cannot_upgrade(name: str, obstacle: str) -> StoreError:
    return StoreError(f"{name} was written by an older polite-crawler and has to be upgraded, but {obstacle}")


Phrase = tuple[str, ...]  # one or more words: folded, in lower case, and made of letters, digits and marks only


class Choice(NamedTuple):
    """Any one of these phrases, such as the forms of a word."""

    phrases: Sequence[Phrase]
    rarity: float = 1.0  # its weight, for an index that cannot count pages cheaply


class Query(NamedTuple):
    required: Sequence[Choice]
    excluded: Sequence[Phrase] = ()
    optional: Sequence[Choice] = ()  # a page needs one of these, if there are any


class Within(NamedTuple):
    """The pages that a search is kept to."""

    condition: str = ""  # on `urls`
    parameters: Sequence[object] = ()
    ids: Sequence[int] | None = None  # of all that meet the condition, if they are few
    hosts: Sequence[str] = ()  # of those pages, if the hosts are few
    languages: Sequence[Phrase] = ()  # a page needs one of these, if there are any: see `language_term`


class Database(Protocol):
    name: str  # fit to print: it holds no password
    shared: bool  # several crawlers can write at once

    # Fragments of SQL that the dialects spell differently.
    json_array: str  # the function that makes a JSON array of its arguments
    json_aggregate: str  # the aggregate that makes a JSON array of a column
    json_strings: str  # the table of the strings in the JSON array {}, in order, as its column `value`
    skip_locked: str  # ends a SELECT that takes rows which no other transaction holds

    async def fetch(self, sql: str, *parameters: Any) -> Sequence[Row]:
        """Runs one statement of any kind."""

    async def bulk(self, columns: str, rows: Sequence[Row], sql: str, *parameters: Any) -> Sequence[Row]:
        """Runs a statement that reads `rows` as the table `batch`, with `columns` such as "id bigint, url text".

        It may run once for each part of the rows. With no rows it does nothing.
        """

    def queue_heads(self, size: int) -> str:
        """A FROM clause that joins each `batch.origin` to its first `size` queued `urls`, by (due_at, depth, id)."""

    async def transact(self, work: Callable[[], Awaitable[T]]) -> T:
        """Runs `work` in a transaction that takes effect exactly once. `work` may be started several times."""

    async def lock(self, hosts: Callable[[], set[str]] | None = None) -> None:
        """Locks these hosts and their URLs, or with None the whole crawl, until the transaction ends.

        Even an empty set blocks a lock on the whole crawl. Name all the hosts in one call, or writers may deadlock.
        """

    async def now(self) -> float:
        """The time that all crawlers of this database go by."""

    async def is_running(self) -> bool:
        """Whether a crawler is at work on this database now."""

    async def index(self, entries: Sequence[tuple[int, IndexEntry]]) -> None:
        """Adds pages to the search index. They come with their ids, in ascending order."""

    async def settle_index(self) -> None:
        """Does the work that `index` has put off, and that each search would pay for."""

    async def clear_index(self) -> None: ...

    async def unindex(self, ids: Sequence[int]) -> None:
        """Takes pages out of the search index. It is called while their rows still exist."""

    async def holders(self, query: Query, within: Within, limit: int) -> Sequence[int]:
        """The lowest ids of indexed URLs whose pages match, in ascending order."""

    async def matches(self, query: Query, within: Within, limit: int) -> Sequence[int]:
        """The same ids as `holders`, with the best page by BM25 first."""

    async def words_from(self, starts: Sequence[str], count: int) -> Sequence[str]:
        """For each start, the index's first `count` words that begin so. Some may be of hidden or replaced pages."""

    async def scrub(self) -> None:
        """Outside a transaction: removes what deleted pages have left in the database's files."""

    async def serve_removals(self, forget: Callable[[list[Forgotten]], Awaitable[int]]) -> None:
        """Carries out the removals that other processes, which cannot write, have asked this one for."""

    async def close(self) -> None: ...
