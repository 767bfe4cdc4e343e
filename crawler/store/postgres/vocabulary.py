"""The words of the search index in order, since GIN cannot list them. Word forms and corrections are found among them.

Each word names one page that has it. When that page goes, the word is in doubt until a scrub finds it another page or
deletes it. Words are not unique, so that no writer waits for another that is adding the same one.
"""

import time
from collections.abc import Iterable, Sequence

from crawler.index_entries import TITLE_MARK
from crawler.store.database import Database

KEYS = "search_keys(id, host, counts)"  # what GIN indexes for a row of `search`
_LONGEST_WORD = 60
_MOST_REMEMBERED = 300_000
_REMEMBERED_S = 60  # a scrub in another process may delete a word, which a new page must bring back
_NO_WORD_STARTS = (TITLE_MARK, *"#0123456789")
# The last SELECT sees the table as it was before the INSERT. Rows of this transaction may yet be rolled back.
_ADD = """, added AS (
        INSERT INTO words SELECT * FROM batch
        WHERE (SELECT 1 FROM words WHERE word = batch.word COLLATE "C" LIMIT 1) IS NULL)
    SELECT word FROM batch
    WHERE (SELECT age(xmin) <> 0 FROM words WHERE word = batch.word COLLATE "C" LIMIT 1)"""


class Vocabulary:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._stored: set[str] = set()
        self._since = time.monotonic()

    def unknown(self, words: Iterable[str]) -> set[str]:
        """Those that the table may lack."""
        return set(words) - self._stored

    async def add(self, holder_of: dict[str, int]) -> None:
        if len(self._stored) > _MOST_REMEMBERED or time.monotonic() - self._since > _REMEMBERED_S:
            self._stored, self._since = set(), time.monotonic()
        rows = [
            (word, page)
            for word, page in holder_of.items()
            if len(word) <= _LONGEST_WORD and not word.startswith(_NO_WORD_STARTS)
        ]
        self._stored.update(word for (word,) in await self._db.bulk("word text, page bigint", rows, _ADD))

    async def doubt(self, pages: Sequence[int]) -> None:
        await self._db.bulk(
            "id bigint", [(id,) for id in pages], "UPDATE words SET page = NULL WHERE page IN (SELECT id FROM batch)"
        )

    async def prune(self) -> None:
        """Outside a transaction."""
        await self._db.fetch("VACUUM search")  # or each look-up would read through the index's pending list
        await self._db.fetch(
            f"""UPDATE words SET page = (SELECT min(id + 0) FROM search WHERE {KEYS} @> ARRAY[word])
            WHERE page IS NULL"""
        )
        await self._db.fetch(
            f"""DELETE FROM words
            WHERE page IS NULL AND (SELECT count(*) FROM search WHERE {KEYS} @> ARRAY[word]) = 0"""
        )
        self._stored.clear()

    async def words_from(self, starts: Sequence[str], count: int) -> list[str]:
        rows = await self._db.bulk(
            "start text",
            [(start,) for start in starts],
            """SELECT word FROM batch, LATERAL (
                SELECT DISTINCT word FROM words WHERE word >= start COLLATE "C" ORDER BY word LIMIT ?) following
            WHERE starts_with(word, start)""",
            count,
        )
        return [word for (word,) in rows]
