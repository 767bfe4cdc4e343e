"""Reads a page for the terms of a search: where they stand, and in which form."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from os.path import commonprefix
from urllib.parse import unquote

from crawler.model.pages import Content
from crawler.searches.corpus import Corpus
from crawler.searches.query import pattern_of
from crawler.searches.stems import stemmed_as
from crawler.searches.terms import Search, Sought
from crawler.store.queries.searching import Listing
from crawler.text_folding import fold_lower
from crawler.urls import host_of, path_of

OTHER_FORM = 0.7  # what a use counts that is not the word as typed
_PIECE = 0.6  # and one that is only a piece of a name

_SHORTEST_PIECE = 4
_LETTERS = re.compile(r"[^\W\d_]+")
_READ_CHARACTERS = 60_000  # the rest of a page is read only for a term that these lack
_USES_READ = 40  # of each term
_LINKS_READ = 3000
_LONGEST_HEADING = 70
_SHORTEST_PROSE = 60
_TOO_SHORT_TO_DETECT = 300
_PAGE_NAME = re.compile(r"(?:/index)?(?:\.\w{2,5})?/?$")


@dataclass(slots=True)
class Line:
    """A line of the text with terms in it."""

    text: str
    offset: int
    is_heading: bool
    uses: list[tuple[int, int, int, float]] = field(default_factory=list)  # start, end, the term's number, its worth


@dataclass(slots=True)
class Evidence:
    """Texts are folded. Lists have an entry for each term."""

    listing: Listing
    host: str
    title: str
    name: str  # the last part of its URL's path
    length: int
    link_share: float  # of its text
    in_title: list[float]
    in_name: list[float]
    in_path: list[float]
    lines: list[Line]
    scale: list[float]  # how many uses each one that was read stands for
    held: list[Sought]
    links: dict[str, tuple[str, list[float]]]  # each target, with the words of the link and the terms in them


class _Finder:
    """Finds one term, in the forms of a page's language."""

    def __init__(self, sought: Sought, languages: tuple[str, ...], others: set[str]) -> None:
        self._term = term = sought.term
        stemmers = {stemmed_as(term.words[0], language) for language in languages} if sought.forms else set()
        self._forms = {form for form, valid in sought.forms.items() if valid & stemmers}
        self._pattern = pattern_of((term.words, *((form,) for form in sorted(self._forms))))
        self._word = term.words[0] if term.is_plain_word else ""
        self._pieces = tuple(word for word in (self._word, *self._forms) if len(word) >= _SHORTEST_PIECE)
        self._others = others  # the words of the whole query, in all their forms

    def uses(self, text: str) -> Iterator[tuple[int, int, float]]:
        dashes = self._term.dashes
        for found in self._pattern.finditer(text):
            start, end = found.span()
            if dashes:
                yield start, end, 1 if text.endswith(dashes, 0, start) else 0.1 if len(dashes) == 1 else OTHER_FORM / 2
            else:
                yield start, end, OTHER_FORM if found[0] in self._forms else 1

    def worth(self, text: str) -> float:
        return max([worth for _, _, worth in self.uses(text)], default=0) if self._pattern.search(text) else 0

    def worth_in_name(self, name: str) -> float:
        """Names run words together and cut them short, as in `gitignore`, `tempfile` and `autoinc`."""
        if worth := self.worth(name):
            return worth
        for word in _LETTERS.findall(name) if self._pieces else ():
            if word.startswith(self._pieces) or word.endswith(self._pieces):
                return _PIECE
            if not word.startswith(self._word[:_SHORTEST_PIECE]):
                continue
            shared = len(commonprefix([word, self._word]))  # noqa: RUF071
            if shared >= _SHORTEST_PIECE and (shared == len(word) or word[shared:] in self._others):
                return _PIECE
        return 0


class Reader:
    def __init__(self, corpus: Corpus, search: Search) -> None:
        self._corpus, self._sought = corpus, search.sought
        self._finders: dict[tuple[str, ...], list[_Finder]] = {}

    async def read(self, listings: Sequence[Listing]) -> list[Evidence]:
        contents = await self._corpus.contents(listings)
        return [await self._read(listing, content) for listing, content in zip(listings, contents, strict=True)]

    async def _read(self, listing: Listing, content: Content) -> Evidence:
        whole = content.searchable_text
        text = fold_lower(whole[: whole.find(" ", _READ_CHARACTERS) + 1 or None])
        finders = await self._finders_for(listing, text)
        title, path = fold_lower(listing.facts.title), fold_lower(unquote(path_of(listing.url.url)))
        name = _PAGE_NAME.sub("", path.partition("?")[0], 1).rpartition("/")[2]
        titled = [finder.worth(title) for finder in finders]
        uses = [list(islice(finder.uses(text), _USES_READ)) for finder in finders]
        if len(whole) > _READ_CHARACTERS and any(
            each.pages and not (found or named) for each, found, named in zip(self._sought, uses, titled, strict=True)
        ):
            text = fold_lower(whole)
            uses = [list(islice(finder.uses(text), _USES_READ)) for finder in finders]
        return Evidence(
            listing,
            host_of(listing.url.url),
            title,
            name,
            len(whole),
            min(sum(map(len, content.anchors)) / (len(whole) + 1), 1),
            [worth or finder.worth_in_name(title) for finder, worth in zip(finders, titled, strict=True)],
            [finder.worth_in_name(name) for finder in finders],
            [finder.worth(path) for finder in finders],
            _lines(text, uses),
            [max(len(whole) / found[-1][1], 1) ** 0.8 if len(found) == _USES_READ else 1 for found in uses],
            [each for each, found, named in zip(self._sought, uses, titled, strict=True) if found or named],
            _links(content.links, fold_lower("\n".join(content.anchors[:_LINKS_READ])), finders),
        )

    async def _finders_for(self, listing: Listing, text: str) -> list[_Finder]:
        languages = await self._languages(listing, text) if any(each.forms for each in self._sought) else ()
        if languages not in self._finders:
            words = {phrase[0] for each in self._sought for phrase in each.choice.phrases}
            self._finders[languages] = [_Finder(each, languages, words) for each in self._sought]
        return self._finders[languages]

    async def _languages(self, listing: Listing, text: str) -> tuple[str, ...]:
        """Those whose word forms count on this page."""
        language = await self._corpus.language_of_forms(listing)
        return (language,) if listing.facts.language or len(text) > _TOO_SHORT_TO_DETECT else (language, "")


def _lines(text: str, uses: list[list[tuple[int, int, float]]]) -> list[Line]:
    lines: list[Line] = []
    line_end = -1
    for start, end, number, worth in sorted(
        (start, end, number, worth) for number, found in enumerate(uses) for start, end, worth in found
    ):
        if start > line_end:
            line_start, line_end = text.rfind("\n", 0, start) + 1, text.find("\n", start)
            if line_end < 0:
                line_end = len(text)
            line = text[line_start:line_end]
            # A short line over a paragraph: a heading, or a term that is being defined. PDFs have these too.
            is_heading = (
                len(line) <= _LONGEST_HEADING
                and line_end + _SHORTEST_PROSE < len(text)
                and text.find("\n", line_end + 1, line_end + _SHORTEST_PROSE) < 0
                and not line.endswith((".", ":", ";", ","))
            )
            lines.append(Line(line, line_start, is_heading))
        lines[-1].uses.append((start, end, number, worth))
    return lines


def _links(targets: list[str], anchors: str, finders: list[_Finder]) -> dict[str, tuple[str, list[float]]]:
    links: dict[str, tuple[str, list[float]]] = {}
    words: list[str] = []
    for number, finder in enumerate(finders):
        place = done = 0
        for start, _, worth in islice(finder.uses(anchors), _USES_READ):
            words = words or anchors.split("\n")
            place, done = place + anchors.count("\n", done, start), start
            if place < len(targets):
                worths = links.setdefault(targets[place], (words[place], [0.0] * len(finders)))[1]
                worths[number] = max(worths[number], worth)
    return links
