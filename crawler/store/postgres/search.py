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
from typing import Literal, NamedTuple

from crawler.index_entries import TITLE_MARK
from crawler.model.pages import IndexEntry
from crawler.store.database import TITLE_WEIGHT, Choice, Database, Phrase, Query, Row, Within
from crawler.store.postgres.vocabulary import KEYS, Vocabulary
from crawler.store.rows import to_json

_LONGEST_KEY = 100  # characters, since GIN refuses a key of over about 2 KB
_FEWEST_BITS = 10  # as in `search_keys`
_MOST_AT_FIRST = 1 << 24  # ids
_SPARSE = 100  # reading a row's counts takes as long as GIN does to pass over this many ids of a common word
_PAGES_AT_ONCE = 50
_WORD_BYTES_LOWERED = bytes(code if code > 127 or chr(code).isalnum() else 32 for code in range(256)).lower()

# From an array, the planner expects few rows, and so always hashes them.
_NOT_HIDDEN = "id NOT IN (SELECT unnest(ARRAY(SELECT id FROM urls WHERE hidden_at IS NOT NULL)))"
_IS_ONE_OF = "id = ANY (ARRAY(SELECT unnest(CAST(? AS bigint[]))))"
_MEAN_SIZE = "(SELECT avg(size)::float8 FROM (SELECT size FROM search ORDER BY id LIMIT 500) sample)"


class _Sql(NamedTuple):
    text: str
    parameters: Sequence[object] = ()


_Quantifier = Literal["all", "any"]
_WordTest = Callable[[_Quantifier, Iterable[str]], _Sql]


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
    """Searches ever higher ranges of ids, until it has enough matches."""
    found: list[int] = []
    searched_bits, bits = 0, min(2 * limit, _MOST_AT_FIRST).bit_length()
    last_id = max(within.ids or (), default=0)
    if within.ids is not None and len(within.ids) <= limit:
        bits = last_id.bit_length()
    bits = max(bits, _FEWEST_BITS)
    while True:
        sql, parameters = _matching_ids(query, within, range(searched_bits + 1, bits + 1))
        ((ids, highest_id),) = await db.fetch(
            f"SELECT ARRAY({sql} LIMIT ?), (SELECT max(id) FROM search)", *parameters, limit - len(found)
        )
        found += ids
        most_bits = (last_id or highest_id or 0).bit_length()
        if len(found) == limit or bits >= most_bits:
            return found
        searched_bits, bits = bits, min(bits + _more_bits(len(found), limit), most_bits)


def _more_bits(found: int, wanted: int) -> int:
    """How far to widen the range, at the rate of matches so far. No match at all counts as a quarter of one.

    It aims 30% too high, because each further statement reads GIN's pending list again.
    """
    return math.ceil(math.log2(1.3 * wanted / (found or 0.25)))


async def matches(db: Database, query: Query, within: Within, limit: int) -> list[int]:
    if len(ids := await holders(db, query, within, limit)) < 2:
        return ids
    # This is BM25 as the shortfall from a full score, a form that names each count only once. A term earns half of
    # its score at `half` uses, and a longer page needs more of them.
    shortfall, parameters = _joined(" + ", map(_shortfall, (*query.required, *query.optional)))
    # Appending nothing to a column makes the server decompress it once, and not for each term. Unused ones are dropped.
    ((ranked,),) = await db.fetch(
        f"""SELECT ARRAY(SELECT id FROM (
            SELECT id, title, text || '' AS text, counts || '{{}}' AS counts,
                1.2 * (0.25 + 0.75 * size / {_MEAN_SIZE}) AS half
            FROM search WHERE {_IS_ONE_OF} OFFSET 0) page
        ORDER BY {shortfall}, id)""",
        ids,
        *parameters,
    )
    return list(ranked)


def _matching_ids(query: Query, within: Within, bit_lengths: range) -> _Sql:
    """Selects the matches whose ids have these bit lengths. OFFSET keeps the cheap tests before the costly ones."""
    groups = [choice.phrases for choice in query.required]
    groups += filter(None, ([phrase for choice in query.optional for phrase in choice.phrases], within.languages))
    has, in_range = _access_path(within, bit_lengths)
    keyed = _joined(" AND ", [*(_may_hold_any(group, has) for group in groups), *in_range])

    def cannot_hold(phrases: Sequence[Phrase]) -> _Sql:
        sql, parameters = _joined(" AND ", [keyed, _may_hold_any(phrases, has)])
        return _Sql(f"id NOT IN (SELECT id FROM search WHERE {sql})", parameters)

    cheap = [_Sql(_NOT_HIDDEN)]
    if within.ids is not None:  # IS TRUE keeps this a filter, where the planner would make it a join
        cheap.append(_Sql("(id IN (SELECT unnest(CAST(? AS bigint[])))) IS TRUE", [within.ids]))
    if words := [phrase for phrase in query.excluded if len(phrase) == 1]:
        cheap.append(cannot_hold(words))
    if within.condition:
        cheap.append(_Sql(f"(SELECT TRUE FROM urls WHERE id = page.id AND {within.condition})", within.parameters))

    costly = [_joined(" OR ", map(_says, group)) for group in groups if any(len(phrase) > 1 for phrase in group)]
    for phrase in (phrase for phrase in query.excluded if len(phrase) > 1):
        says = _says(phrase)
        costly.append(_joined(" OR ", [cannot_hold([phrase]), _Sql(f"NOT {says.text}", says.parameters)]))
    first, second = _joined(" AND ", cheap), _joined(" AND ", costly or [_Sql("TRUE")])
    return _Sql(
        f"""SELECT id FROM (
            SELECT * FROM (SELECT id, title, text FROM search WHERE {keyed.text} ORDER BY id OFFSET 0) page
            WHERE {first.text} OFFSET 0) page
        WHERE {second.text} ORDER BY id""",
        [*keyed.parameters, *first.parameters, *second.parameters],
    )


def _access_path(within: Within, bit_lengths: range) -> tuple[_WordTest, list[_Sql]]:
    """How to test for words, in the rows or in the index, and the conditions that pick the rows to test."""
    if within.ids is not None and not within.hosts and len(within.ids) * _SPARSE <= max(within.ids, default=0):
        return _has_counts, [_Sql(_IS_ONE_OF, [[id for id in within.ids if id.bit_length() in bit_lengths]])]
    on_hosts = [_has_keys("any", (f"@{host}" for host in within.hosts))] if within.hosts else []
    in_range = _has_keys("any", (f"^{length}" for length in bit_lengths if length >= _FEWEST_BITS))
    return _has_keys, [*on_hosts, in_range]


def _may_hold_any(phrases: Sequence[Phrase], has: _WordTest) -> _Sql:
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


def _says(phrase: Phrase) -> _Sql:
    return _joined(" OR ", (_Sql(f"strpos({column}, ?) > 0", [_spaced(phrase)]) for column in _columns(phrase)))


def _shortfall(choice: Choice) -> _Sql:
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
