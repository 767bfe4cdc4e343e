"""Search results, as their owners allow them to be shown."""

from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

from msgspec import Struct

from crawler.errors import UsageError
from crawler.index_entries import language_term
from crawler.model.pages import Content
from crawler.output.spellings import crawled_as, typed_site
from crawler.pages.languages import codes_for, typed_language
from crawler.searches.blocked import blocked_urls, is_on
from crawler.searches.corpus import Corpus, Size
from crawler.searches.query import MAX_WORDS, Asked, Span, highlights, read_query
from crawler.searches.ranking import Hit, Ranking
from crawler.searches.snippets import snippet_of
from crawler.searches.terms import look_up
from crawler.store.database import Database, Query, Within
from crawler.store.queries import reads, searching
from crawler.urls import hide_password

T = TypeVar("T")


class Result(Struct):
    """All of it is plain text. A blocked URL has nothing but its `url`."""

    url: str
    title: str | None = None
    snippet: str | None = None
    cached: bool = False  # a cached copy may be shown
    title_highlights: list[Span] = []
    snippet_highlights: list[Span] = []
    missing: list[str] = []  # the words of the query that the page lacks
    corrections: dict[str, str] = {}  # each word that no page has, with the one that was looked for in its place


class Results(Struct):
    results: list[Result]
    more: bool  # a higher offset would give more
    corrections: dict[str, str] = {}


async def search(
    db: Database,
    typed: str,
    *,
    site: str | None = None,
    language: str | Iterable[str] | None = None,
    limit: int = 10,
    offset: int = 0,
    blocked: bool = False,
) -> Results:
    """With `blocked`, finds URLs that robots.txt disallows, by the words that link to them, instead of pages."""
    if limit < 1 or offset < 0:
        raise UsageError(f"The limit must be 1 or more and the offset 0 or more, but they are {limit} and {offset}.")
    asked = read_query(typed)
    sites, other_sites = await _sites_in_and_out(db, asked, site)
    corpus = await _corpus(db, Within() if blocked else await searching.on_sites(db, sites, other_sites), language)
    if not asked.terms or corpus.within.ids == []:
        return Results([], more=False)
    sought = await look_up(corpus, asked)
    corrections = {each.term.typed: " ".join(each.term.words) for each in sought.sought if each.corrected}

    def is_wanted(url: str) -> bool:
        is_on_each = all(any(is_on(one, url) for one in some) for some in sites)
        return is_on_each and not any(is_on(one, url) for one in other_sites)

    if blocked:
        urls, more = await _part(blocked_urls(corpus, sought.query, is_wanted), offset, limit)
        return Results([Result(url, corrections=corrections) for url in urls], more, corrections)
    hits, more = await _part(Ranking(corpus, sought).distinct(), offset, limit)
    results = [
        _result(corpus, hit._replace(listing=page[0]), page[1], sought.query, corrections)
        for hit, page in zip(hits, await corpus.as_now_stored([hit.listing for hit in hits]), strict=True)
        if page
    ]
    return Results(results, more, corrections)


async def words_to_mark(db: Database, typed: str, site: str | None = None, language: str | None = None) -> Query:
    """The words of a query in the forms and spellings that the same search finds, for `highlights`."""
    asked = read_query(typed)
    within = await searching.on_sites(db, *await _sites_in_and_out(db, asked, site))
    return (await look_up(await _corpus(db, within, language), asked)).query


def search_remarks(typed: str, found: Results, site: str | None, blocked: bool, language: str = "") -> list[str]:
    """What the terminal and the browser say beside the results."""
    asked = read_query(typed)
    remarks = [f"Only the first {MAX_WORDS} words of the query were used."] if asked.too_long else []
    if not asked.terms:
        return [*remarks, "No results: the query needs a word to look for. Signs and -excluded words are not enough."]
    sites = " or ".join(map(hide_password, asked.sites or ([site] if site else [])))
    where = (f" on {sites}" if sites else "") + (f" in the language {language}" if language else "")
    if not found.results:
        remarks.append(f"No {'link to a blocked URL' if blocked else 'page'}{where} matches that query.")
    remarks += [
        f"Searched for “{meant}”, since no page{where} has “{word}”." for word, meant in found.corrections.items()
    ]
    if asked.excluded:
        words = " or ".join(f"“{text}”" for text in asked.excluded.values())
        remarks.append(f"Left out {'links' if blocked else 'pages'} with {words}. To look for a word, drop its minus.")
    return remarks


async def _sites_in_and_out(db: Database, asked: Asked, site: str | None) -> tuple[list[list[str]], list[str]]:
    """A query can narrow the caller's site, and never widen it."""
    sites = [await _sites(db, some) for some in ([site] if site else [], asked.sites) if some]
    return sites, await _sites(db, asked.excluded_sites)


async def _sites(db: Database, typed: list[str]) -> list[str]:
    return [await crawled_as(db, typed_site(site)) for site in typed]


async def _corpus(db: Database, within: Within, language: str | Iterable[str] | None) -> Corpus:
    named = " ".join([language] if isinstance(language, str) else language or ())
    languages = list(map(typed_language, hide_password(named).replace(",", " ").split()))
    if languages:
        codes = ["", *(code for tag in languages for code in codes_for(tag))]  # those with none are detected later
        within = within._replace(languages=sorted({(language_term(code),) for code in codes}))
    size = Size(*await searching.extent(db))
    return Corpus(db, within, languages, size, (await reads.settings(db)).purpose, await db.now())


async def _part(items: AsyncIterator[T], offset: int, limit: int) -> tuple[list[T], bool]:
    taken: list[T] = []
    async for item in items:
        if len(taken) == offset + limit:
            return taken[offset:], True
        taken.append(item)
    return taken[offset:], False


def _result(corpus: Corpus, hit: Hit, content: Content, query: Query, corrections: dict[str, str]) -> Result:
    facts, permissions = hit.listing.facts, corpus.permissions(hit.listing)
    snippet = snippet_of(facts, content, permissions, query)
    return Result(
        *(hit.listing.url.url, facts.title, snippet),
        not permissions.no_cached_copy and bool(permissions.quotable_text(content)),
        *(highlights(facts.title, query), highlights(snippet or "", query)),
        [corrections.get(each.term.typed, each.term.typed) for each in hit.missing],
        corrections,
    )
