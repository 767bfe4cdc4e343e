"""The pages that one search may show, and what it has read of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from cachetools import LRUCache

from crawler.content import unpack
from crawler.model.pages import Content, Purpose
from crawler.output.permissions import Permissions, permissions_for
from crawler.pages.languages import detect_language, is_language
from crawler.store.database import Choice, Database, Phrase, Query, Within
from crawler.store.queries import reads, searching
from crawler.store.queries.searching import Listing

_COUNTED_PAGES = 500
_COUNTED_FOR_A_PHRASE = 100  # each of its pages may lie among many that only have its words
_CACHED_CHARACTERS = 20_000_000


class Size(NamedTuple):
    pages: int
    last_id: int


class Corpus:
    def __init__(
        self, db: Database, within: Within, languages: Sequence[str], size: Size, purpose: Purpose, now: float
    ) -> None:
        self.db, self.within, self.languages, self.size = db, within, languages, size
        self._purpose, self._now = purpose, now
        self._holders: dict[Sequence[Phrase], tuple[Sequence[int], int]] = {}  # the ids, and how many were asked for
        self._detected: dict[int, str] = {}
        self._read_as: dict[int, Listing] = {}  # what was listed for a page when its content was read
        self._contents: LRUCache[int, Content] = LRUCache(
            _CACHED_CHARACTERS, getsizeof=lambda content: min(len(content.text) + 10_000, _CACHED_CHARACTERS)
        )

    def permissions(self, listing: Listing) -> Permissions:
        return permissions_for(listing.url, listing.facts, self._purpose, self._now)

    async def showable(self, ids: Sequence[int]) -> list[Listing]:
        """In the same order."""
        found = await searching.listings(self.db, ids)
        return [found[id] for id in ids if id in found and not self.permissions(found[id]).no_page]

    async def holders(self, query: Query, within: Within, limit: int) -> Sequence[int]:
        """The first matches by id. Those of a single term are remembered, since a search asks for them repeatedly."""
        if len(query.required) != 1 or query.excluded or query.optional or within != Within():
            return await self.db.holders(query, self._narrowed(within, query), limit)
        phrases = tuple(query.required[0].phrases)
        ids, asked_for = self._holders.get(phrases, ((), 0))
        if len(ids) == asked_for < limit:
            ids = await self.db.holders(query, within, limit)
            self._holders[phrases] = ids, limit
        return ids[:limit]

    async def matches(self, query: Query, within: Within, limit: int) -> Sequence[int]:
        """Best first."""
        return await self.db.matches(query, self._narrowed(within, query), limit)

    def _narrowed(self, within: Within, query: Query) -> Within:
        """Keeps a search to the pages of a required phrase, if all are known. Finding them again would be slow."""
        for choice in query.required:
            ids, asked_for = self._holders.get(tuple(choice.phrases), ((), 0))
            if len(ids) < asked_for and len(choice.phrases[0]) > 1:
                within = within._replace(ids=ids if within.ids is None else sorted({*ids} & {*within.ids}))
        return within

    async def some_with(self, choice: Choice, limit: int) -> list[Listing]:
        return await self.showable(await self.holders(Query([choice]), self.within, limit))

    async def count(self, choice: Choice) -> float:
        """How many pages of the whole crawl have it. Past the first few hundred, that is estimated from their ids."""
        limit = _COUNTED_PAGES if len(choice.phrases[0]) == 1 else _COUNTED_FOR_A_PHRASE
        ids = await self.holders(Query([choice]), Within(), limit)
        if len(ids) < limit:
            return len(ids)
        return min(len(ids) * self.size.last_id / ids[-1], self.size.pages)

    def rarity(self, count: float) -> float:
        """BM25's weight for a term that so many pages have."""
        return math.log(1 + (max(self.size.pages - count, 0) + 0.5) / (count + 0.5))

    async def contents(self, listings: Sequence[Listing]) -> list[Content]:
        """Without their bodies. That of a page which a running crawl has just removed is empty."""
        ids = [listing.url.id for listing in listings]
        found = {id: self._contents[id] for id in ids if id in self._contents}
        self._read_as |= {listing.url.id: listing for listing in listings if listing.url.id not in found}
        async for part in searching.contents(self.db, [id for id in ids if id not in found]):
            for id, packed in part.items():
                found[id] = self._contents[id] = content = unpack(packed)
                content.raw_body = content.rendering = None
        return [found.get(id) or Content() for id in ids]

    async def as_now_stored(self, listings: Sequence[Listing]) -> list[tuple[Listing, Content] | None]:
        """Each page with the directives that go with its content, since a running crawl may have replaced both."""
        contents = await self.contents(listings)
        latest = await searching.listings(self.db, [listing.url.id for listing in listings])
        pages: list[tuple[Listing, Content] | None] = []
        for listing, content in zip(listings, contents, strict=True):
            if latest.get(listing.url.id) == listing == self._read_as.get(listing.url.id):
                pages.append((listing, content))
            elif page := await reads.page(self.db, listing.url.url):
                pages.append((Listing(page.url, page.facts), unpack(page.content)))
            else:
                pages.append(None)
        return [None if not page or self.permissions(page[0]).no_page else page for page in pages]

    async def language_of(self, listing: Listing) -> str:
        """As declared, or else as detected."""
        if listing.facts.language:
            return listing.facts.language
        if listing.url.id not in self._detected:
            (content,) = await self.contents([listing])
            self._detected[listing.url.id] = detect_language(content.text)
        return self._detected[listing.url.id]

    async def language_of_forms(self, listing: Listing) -> str:
        """Whose word forms count on a page. Counting "the" recognises English far faster than the detector."""
        if not listing.facts.language:
            (content,) = await self.contents([listing])
            if content.text.count(" the ", 0, 8000) * 400 > min(len(content.text), 8000):
                return "en"
        return await self.language_of(listing)

    async def is_in_wanted_language(self, listing: Listing) -> bool:
        if not self.languages:
            return True
        language = await self.language_of(listing)
        return any(is_language(language, wanted) for wanted in self.languages)
