"""Asks the index for the pages that are worth reading: first those with every term, then those with most.

Ranking a match costs the index a hundred times as much as skipping it. So where thousands match, the first results are
drawn from those that are named after the terms and those that the crawl found first, which are nearest to its seeds.
The others are ranked when someone pages that far.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from itertools import accumulate

from crawler.index_entries import TITLE_MARK
from crawler.searches.corpus import Corpus
from crawler.searches.terms import Search, Sought
from crawler.store.database import Choice, Query, Within

_RANKED_AT_FIRST = 1000
_TAKEN_AT_FIRST = 600
_FEW = 20  # so few pages are all read at once, and their order makes no difference
_ALL = 2**62
# BM25 first counts all pages of each term, which for a common term takes long and tells little.
_WEIGHED_USES = 40_000  # or one for each page of the crawl, if that is more


async def with_every_term(corpus: Corpus, search: Search) -> AsyncIterator[Sequence[int]]:
    """Ever longer lists, best first."""
    if not all(each.pages for each in search.sought):
        return
    within, query = corpus.within, search.query
    budget = max(corpus.size.pages, _WEIGHED_USES)
    is_costly = sum(map(_uses, search.sought)) > budget
    needs_no_order = min(each.pages for each in search.sought) <= _FEW
    find = corpus.holders if is_costly or needs_no_order else corpus.matches
    ranked = await find(query, within, _RANKED_AT_FIRST)
    is_whole = len(ranked) < _RANKED_AT_FIRST
    if is_whole and len(ranked) <= _FEW:
        yield ranked
        return
    named, found = await _named(corpus, search), Within(ids=ranked)
    if is_whole:
        named = list(filter(set(ranked).__contains__, named))
    lists = [ranked, named]
    # A costly query's matches are still in the order of their ids. If they are only a sample, rare terms rank them.
    if is_costly and (weighed := query.required if is_whole else _rarest(search.sought, budget / 4)):
        lists[0] = await corpus.matches(Query(weighed), found, _RANKED_AT_FIRST)
    if (is_whole or not is_costly) and (exact := _as_typed(search)).required != query.required:
        lists.append(await corpus.matches(exact, found, _RANKED_AT_FIRST // 4))
    yield _merged(lists)[: None if is_whole else _TAKEN_AT_FIRST]
    if not is_whole:
        yield await corpus.matches(query, within, _ALL)


async def with_most_terms(corpus: Corpus, search: Search) -> AsyncIterator[Sequence[int]]:
    """The index ranks the pages with any of the terms. How many each has shows when it is read."""
    present = [each for each in search.sought if each.pages]
    if len(search.sought) == 1 or not search.is_enough(present):
        return
    quoted = [each.choice for each in present if each.term.quoted]
    loose = sorted((each for each in present if not each.term.quoted), key=lambda each: each.pages)
    excluded = list(search.asked.excluded)
    is_quoted_enough = search.is_enough([each for each in present if each.term.quoted])
    if loose:
        rarest = Query(quoted, excluded, [each.choice for each in _within_reach(loose, corpus)])
        ranked = await corpus.matches(rarest, corpus.within, 2 * _RANKED_AT_FIRST)
        yield _merged([ranked, await _named(corpus, search)])[:_TAKEN_AT_FIRST]
        yield await corpus.matches(rarest._replace(optional=[each.choice for each in loose]), corpus.within, _ALL)
    if is_quoted_enough:
        yield await corpus.matches(Query(quoted, excluded), corpus.within, _ALL)


def _uses(sought: Sought) -> float:
    """What the index must read to count its pages. The words of a phrase are on more pages than the phrase."""
    return sought.pages * len(sought.term.words) ** 2


def _rarest(terms: list[Sought], budget: float) -> list[Choice]:
    """As many as have few enough uses between them."""
    terms = sorted(terms, key=_uses)
    return [each.choice for each, total in zip(terms, accumulate(map(_uses, terms)), strict=True) if total <= budget]


def _within_reach(terms: list[Sought], corpus: Corpus) -> list[Sought]:
    """The rarest terms, as many as have few enough pages between them."""
    pages = corpus.size.pages
    share = 1 if corpus.within.ids is None else min(len(corpus.within.ids) / pages, 1)
    while len(terms) > 1 and min(sum(each.pages for each in terms), pages) * share > 2 * _RANKED_AT_FIRST:
        terms = terms[:-1]
    return terms


async def _named(corpus: Corpus, search: Search) -> Sequence[int]:
    """Pages with terms in their title. They need not have the others."""
    titles = [
        Choice([tuple(TITLE_MARK + word for word in phrase) for phrase in each.choice.phrases], each.choice.rarity)
        for each in search.sought
        if each.pages
    ]
    excluded = list(search.asked.excluded)
    ranked = await corpus.matches(Query([], excluded, titles), corpus.within, _RANKED_AT_FIRST)
    if len(ranked) < _RANKED_AT_FIRST or len(titles) == 1:
        return ranked
    return _merged([await corpus.matches(Query(titles, excluded), corpus.within, _RANKED_AT_FIRST), ranked])


def _as_typed(search: Search) -> Query:
    """The exact words. The index takes each form for a term of its own, and so favours the pages with rare forms."""
    return Query([each.choice._replace(phrases=(each.term.words,)) for each in search.sought])


def _merged(lists: Sequence[Sequence[int]]) -> list[int]:
    """By reciprocal rank."""
    scores: defaultdict[int, float] = defaultdict(float)
    for ids in lists:
        for rank, id in enumerate(ids, 10):
            scores[id] += 1 / rank
    return sorted(scores, key=scores.__getitem__, reverse=True)
