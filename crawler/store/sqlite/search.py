"""Full-text search on FTS5."""

from collections.abc import Iterable, Sequence

import msgspec

from crawler.store.database import TITLE_WEIGHT, Database, Phrase, Query, Within
from crawler.store.rows import to_json

# A row for each word would make FTS5 count the word's pages. With a row for each use, it can seek the next word.
VOCABULARY = "CREATE VIRTUAL TABLE IF NOT EXISTS temp.uses USING fts5vocab(main, search, instance)"
# Each seek reads every segment, so the starts that the last one has passed are skipped.
_FIRST_WORDS = """
    WITH RECURSIVE starts(start) AS MATERIALIZED (SELECT value FROM json_each(?)),
    walk(word) AS (
        SELECT ''
        UNION ALL
        SELECT (SELECT term FROM uses WHERE term >= (SELECT min(start) FROM starts WHERE start > word) LIMIT 1)
        FROM walk WHERE word < (SELECT max(start) FROM starts))
    SELECT json_group_array(word) FROM walk WHERE word > ''"""
_WORDS_FROM = """
    WITH RECURSIVE walk(start, word, step) AS (
        SELECT value, (SELECT term FROM uses WHERE term >= value LIMIT 1), 1 FROM json_each(?)
        UNION ALL
        SELECT start, (SELECT term FROM uses WHERE term >= word || '!' LIMIT 1), step + 1 FROM walk
        WHERE step < ? AND instr(word, start) = 1)
    SELECT json_group_array(word) FROM walk WHERE instr(word, start) = 1"""


async def holders(db: Database, query: Query, within: Within, limit: int) -> list[int]:
    source, parameters = _first_rows(query, within, limit)
    ((ids,),) = await db.fetch(f"SELECT json_group_array(id) FROM (SELECT rowid AS id {source})", *parameters)
    return msgspec.json.decode(ids, type=list[int])


async def matches(db: Database, query: Query, within: Within, limit: int) -> list[int]:
    if query.excluded or within.languages:  # bm25 would first count all pages of these words too
        query, within = query._replace(excluded=()), Within(ids=await holders(db, query, within, limit))
    source, parameters = _first_rows(query, within, limit)
    scored = f"SELECT rowid AS id, bm25(search, 1, {TITLE_WEIGHT}) AS score {source}"
    ordered = f"SELECT json_group_array(id) FROM (SELECT id FROM ({scored}) ORDER BY score, id)"
    ((ids,),) = await db.fetch(ordered, *parameters)
    return msgspec.json.decode(ids, type=list[int])


async def words_from(db: Database, starts: Sequence[str], count: int) -> list[str]:
    """The connection must have run `VOCABULARY`."""
    asked = (_FIRST_WORDS, to_json(starts)) if count == 1 else (_WORDS_FROM, to_json(starts), count)
    ((words,),) = await db.fetch(*asked)
    return [word for word in msgspec.json.decode(words, type=list[str]) if word.startswith(tuple(starts))]


def _first_rows(query: Query, within: Within, limit: int) -> tuple[str, list[object]]:
    """A statement from FROM on."""
    groups = [_any(choice.phrases) for choice in query.required]
    if query.optional:
        groups.append(_any(phrase for choice in query.optional for phrase in choice.phrases))
    if within.languages:
        groups.append(_any(within.languages))
    expression = f"({' AND '.join(groups)})" + (f" NOT {_any(query.excluded)}" if query.excluded else "")
    conditions, parameters = ["search MATCH ?"], list[object]([expression])
    if within.ids is not None:
        conditions.append("search.rowid BETWEEN ? AND ? AND +search.rowid IN (SELECT value FROM json_each(?))")
        parameters += min(within.ids, default=0), max(within.ids, default=0), to_json(within.ids)
    if within.condition:
        conditions.append(
            f"EXISTS (SELECT 1 FROM urls WHERE id = search.rowid AND state = 'indexed' AND {within.condition})"
        )
        parameters += within.parameters
    else:  # looking up each match's URL would add a third to the time, and the hidden pages are few
        conditions.append("+search.rowid NOT IN (SELECT id FROM urls WHERE hidden_at IS NOT NULL)")
    return f"FROM search WHERE {' AND '.join(conditions)} ORDER BY rowid LIMIT ?", [*parameters, limit]


def _any(phrases: Iterable[Phrase]) -> str:
    return "({})".format(" OR ".join('"{}"'.format(" ".join(words).replace('"', '""')) for words in phrases))
