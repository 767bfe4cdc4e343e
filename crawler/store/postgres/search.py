"""Full-text search on a GIN index, with the words and the ranking of SQLite's FTS5.

A tsvector would drop what is past its limits, and ranking one means reading every position. So a page's row has a count
for each word, which GIN indexes and BM25 reads, and its words in order, which only a phrase needs. Both are stored out
of line, so that matching single words reads only narrow rows.

GIN cannot stop at the first few matches. So each page also has keys for its host and for the bit length of its id, and
a search asks for low ids first. A few known ids among very many are tested row by row, if no host narrows them.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from crawler.index_entries import TITLE_MARK
from crawler.model.pages import IndexEntry
from crawler.store.database import TITLE_WEIGHT, Choice, Database, Phrase, Query, Row, Within
from crawler.store.postgres.vocabulary import KEYS, Vocabulary
from crawler.store.rows import to_json

_LONGEST_KEY = 100  # characters. A key of GIN ends at 2 KB
_FEWEST_BITS = 10  # as in `search_keys`
_MOST_AT_FIRST = 1 << 24  # ids
_SPARSE = 100  # reading a row's counts takes as long as GIN does to pass over this many ids of a common word
_PAGES_AT_ONCE = 50
_WORD_BYTES_LOWERED = bytes(code if code > 127 or chr(code).isalnum() else 32 for code in range(256)).lower()

# From an array, the planner expects few rows, and so always hashes them.
_NOT_HIDDEN = "id NOT IN (SELECT unnest(ARRAY(SELECT id FROM urls WHERE hidden_at IS NOT NULL)))"
_IS_ONE_OF = "id = ANY (ARRAY(SELECT unnest(CAST(? AS bigint[]))))"
_MEAN_SIZE = "(SELECT avg(size)::float8 FROM (SELECT size FROM search ORDER BY id LIMIT 500) sample)"

_Quantifier = Literal["all", "any"]


class _Sql(NamedTuple):
    text: str
    parameters: Sequence[object] = ()


async def index(db: Database, pages: Sequence[tuple[int, IndexEntry]], vocabulary: Vocabulary) -> None:
    holder_of: dict[str, int] = {}
    for first in range(0, len(pages), _PAGES_AT_ONCE):
        rows: list[Row] = []
        for id, entry in pages[first : first + _PAGES_AT_ONCE]:
            title, text = _words(entry.title), _words(entry.text)
            counts = _counts(title, text)
            rows.append((id, len(title) + len(text), _spaced(title), _spaced(text), to_json(counts)))
            holder_of |= dict.fromkeys(vocabulary.unknown(counts), id)
        await db.bulk(
            "id bigint, size integer, title text, text text, counts text",
            rows,
            "INSERT INTO search SELECT id, host, size, title, text, counts::jsonb FROM batch JOIN urls USING (id)",
        )
    await vocabulary.add(holder_of)


async def holders(db: Database, query: Query, within: Within, limit: int) -> list[int]:
    found: list[int] = []
    done, bits = 0, min(2 * limit, _MOST_AT_FIRST).bit_length()  # ids of up to `done` bits have been searched
    last = None if within.ids is None else max(within.ids, default=0)
    if last is not None and len(within.ids or ()) <= limit:
        bits = last.bit_length()
    while True:
        sql, parameters = _first_ids(query, within, done, bits := max(bits, _FEWEST_BITS))
        ((ids, highest),) = await db.fetch(
            f"SELECT ARRAY({sql} LIMIT ?), (SELECT max(id) FROM search)", *parameters, limit - len(found)
        )
        found += ids
        if len(found) == limit or bits >= (most_bits := (last or highest or 0).bit_length()):
            return found
        # Each statement reads GIN's pending list again, so the next one should be the last.
        done, bits = bits, min(bits + math.ceil(math.log2(1.3 * limit / (len(found) or 0.25))), most_bits)


async def matches(db: Database, query: Query, within: Within, limit: int) -> list[int]:
    if len(ids := await holders(db, query, within, limit)) < 2:
        return ids
    # BM25, turned round so that each count is named once: what the page lacks of a full score. It has half
    # of that at `half` uses, which is more on a longer page.
    lack, parameters = _joined(" + ", map(_lack, (*query.required, *query.optional)))
    # The planner drops the columns that go unused, and the others are fetched only once.
    ((ranked,),) = await db.fetch(
        f"""SELECT ARRAY(SELECT id FROM (
            SELECT id, title, text || '' AS text, counts || '{{}}' AS counts,
                1.2 * (0.25 + 0.75 * size / {_MEAN_SIZE}) AS half
            FROM search WHERE {_IS_ONE_OF} OFFSET 0) page
        ORDER BY {lack}, id)""",
        ids,
        *parameters,
    )
    return list(ranked)


def _first_ids(query: Query, within: Within, done: int, bits: int) -> _Sql:
    """Selects the matches whose ids have over `done` bits, and at most `bits`. OFFSET keeps cheap tests first."""
    groups = [choice.phrases for choice in query.required]
    groups += filter(None, ([phrase for choice in query.optional for phrase in choice.phrases], within.languages))
    if within.ids is not None and not within.hosts and len(within.ids) * _SPARSE <= max(within.ids, default=0):
        may_hold_any = partial(_may_hold_any, has=_has_counts)
        places = [_Sql(_IS_ONE_OF, [[id for id in within.ids if done < id.bit_length() <= bits]])]
    else:
        may_hold_any = partial(_may_hold_any, has=_has_keys)
        places = [_has_keys("any", (f"@{host}" for host in within.hosts))] if within.hosts else []
        places.append(_has_keys("any", (f"^{length}" for length in range(max(done + 1, _FEWEST_BITS), bits + 1))))
    keyed = _joined(" AND ", [*map(may_hold_any, groups), *places])

    cheap = [_Sql(_NOT_HIDDEN)]
    if within.ids is not None:
        cheap.append(_Sql("(id IN (SELECT unnest(CAST(? AS bigint[])))) IS TRUE", [within.ids]))
    if words := [phrase for phrase in query.excluded if len(phrase) == 1]:
        cheap.append(_is_not_among(_joined(" AND ", [keyed, may_hold_any(words)])))
    if within.condition:
        cheap.append(_Sql(f"(SELECT TRUE FROM urls WHERE id = page.id AND {within.condition})", within.parameters))

    dear = [_joined(" OR ", map(_says, group)) for group in groups if any(len(phrase) > 1 for phrase in group)]
    for phrase in (phrase for phrase in query.excluded if len(phrase) > 1):
        says = _says(phrase)
        lacks_a_word = _is_not_among(_joined(" AND ", [keyed, may_hold_any([phrase])]))
        dear.append(_joined(" OR ", [lacks_a_word, _Sql(f"NOT {says.text}", says.parameters)]))
    first, second = _joined(" AND ", cheap), _joined(" AND ", dear or [_Sql("TRUE")])
    return _Sql(
        f"""SELECT id FROM (
            SELECT * FROM (SELECT id, title, text FROM search WHERE {keyed.text} ORDER BY id OFFSET 0) page
            WHERE {first.text} OFFSET 0) page
        WHERE {second.text} ORDER BY id""",
        [*keyed.parameters, *first.parameters, *second.parameters],
    )


def _may_hold_any(phrases: Sequence[Phrase], has: Callable[[_Quantifier, Iterable[str]], _Sql]) -> _Sql:
    """Exact for single words."""
    if len(phrases) == 1:
        return has("all", map(_key, phrases[0]))
    return has("any", (_key(max(phrase, key=len)) for phrase in phrases))


def _has_keys(quantifier: _Quantifier, keys: Iterable[str]) -> _Sql:
    """Asks the index."""
    return _Sql(f"{KEYS} {'@>' if quantifier == 'all' else '&&'} CAST(? AS text[])", [list(keys)])


def _has_counts(quantifier: _Quantifier, keys: Iterable[str]) -> _Sql:
    """Asks the row. These are the functions behind jsonb's operators, whose `?` would be taken for a parameter."""
    return _Sql(f"jsonb_exists_{quantifier}(counts, CAST(? AS text[]))", [list(keys)])


def _is_not_among(condition: _Sql) -> _Sql:
    return _Sql(f"id NOT IN (SELECT id FROM search WHERE {condition.text})", condition.parameters)


def _says(phrase: Phrase) -> _Sql:
    return _joined(" OR ", (_Sql(f"strpos({column}, ?) > 0", [_spaced(phrase)]) for column in _columns(phrase)))


def _lack(choice: Choice) -> _Sql:
    uses, parameters = _joined(" + ", map(_uses, choice.phrases))
    return _Sql(f"? * half / (half + {uses})", [choice.rarity, *parameters])


def _uses(phrase: Phrase) -> _Sql:
    columns, spaced = _columns(phrase), _spaced(phrase)
    if len(phrase) == 1 and "text" in columns:
        return _Sql("coalesce((counts -> ?)::integer, 0)", [_key(phrase[0])])
    # With one more space for each use, the column grows by their number.
    uses = "? * (octet_length(replace({0}, ?, ?)) - octet_length({0}))"
    return _joined(" + ", (_Sql(uses.format(name), [weight, spaced, f"{spaced} "]) for name, weight in columns.items()))


def _columns(phrase: Phrase) -> dict[str, int]:
    """Those that may have it, with their weights."""
    return {"title": TITLE_WEIGHT} | ({} if phrase[0].startswith(TITLE_MARK) else {"text": 1})


def _joined(operator: str, parts: Iterable[_Sql]) -> _Sql:
    texts, parameters = zip(*parts, strict=True)
    return _Sql(f"({operator.join(texts)})", [each for some in parameters for each in some])


def _words(text: str) -> list[str]:
    """As FTS5's ascii tokenizer finds them. Folding has left no space outside ASCII."""
    return text.encode().translate(_WORD_BYTES_LOWERED).decode().split()


def _spaced(words: Iterable[str]) -> str:
    return f" {' '.join(words)} "


def _counts(title: list[str], text: list[str]) -> dict[str, int]:
    counts = Counter(text)
    counts.update(title * TITLE_WEIGHT)
    return counts if max(map(len, counts)) <= _LONGEST_KEY else {_key(word): n for word, n in counts.items()}


def _key(word: str) -> str:
    return word if len(word) <= _LONGEST_KEY else f"#{hashlib.sha256(word.encode()).hexdigest()}"
