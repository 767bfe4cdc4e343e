"""Finds out what the crawl has for each term of a query: its forms, how rare it is, or the word that was meant.

Pages are indexed by their exact words, which costs a crawl least. A word's other forms are looked up when it is asked.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from os.path import commonprefix
from typing import NamedTuple

from crawler.searches.corpus import Corpus
from crawler.searches.query import Asked, Term
from crawler.searches.spelling import correction
from crawler.searches.stems import english_forms, forms_among, languages_for, stemmed_as, stems
from crawler.store.database import Choice, Query
from crawler.store.queries.searching import Listing

_SAMPLED_PAGES = 30
_DETECTED_PAGES = 3
_LISTED_WORDS = 48
_SHORTEST_STEM = 3
_MOST_EXPANDED = 12  # terms of a query
_MOST_CORRECTED = 4


class Sought(NamedTuple):
    term: Term
    forms: dict[str, set[str]]  # each other form, with the languages in which it is one
    choice: Choice  # the term and those forms
    pages: float  # how many have any of them
    corrected: bool


class Search(NamedTuple):
    asked: Asked
    sought: list[Sought]

    @property
    def query(self) -> Query:
        """Requires every term, in any form."""
        return Query([each.choice for each in self.sought], list(self.asked.excluded))

    def is_enough(self, held: list[Sought]) -> bool:
        """Whether a page with these terms is a result: it needs all that are quoted, and half of the query."""
        if any(each.term.quoted and each not in held for each in self.sought):
            return False
        return len(_parts(held)) * 2 >= len(_parts(self.sought))

    def missing(self, held: list[Sought]) -> list[Sought]:
        covered = _parts(held)
        return [each for each in self.sought if not each.term.parts <= covered]


def _parts(terms: list[Sought]) -> set[int]:
    return {part for each in terms for part in each.term.parts}


async def look_up(corpus: Corpus, asked: Asked) -> Search:
    sought, tries, joined = [], _MOST_CORRECTED, await _joined(corpus, asked.wanted[:_MOST_EXPANDED])
    for number, term in enumerate(asked.wanted):
        forms, meant = None, None
        if term.is_plain_word and number < _MOST_EXPANDED:
            forms = await _forms(corpus, term.words[0], asked.language)
            is_unknown = forms is None and number not in joined
            if is_unknown and (tries := tries - 1) >= 0 and (meant := await correction(corpus, term.words[0])):
                term = term._replace(words=meant)
                forms = await _forms(corpus, meant[0], asked.language) if term.is_plain_word else None
        forms = (forms or {}) | {word: {*languages_for(word), ""} for word in joined.get(number, ())}
        phrases = (term.words, *((form,) for form in forms))
        pages = await corpus.count(Choice(phrases))
        sought.append(Sought(term, forms, Choice(phrases, corpus.rarity(pages)), pages, bool(meant)))
    return Search(asked, sought)


async def _joined(corpus: Corpus, terms: list[Term]) -> dict[int, list[str]]:
    """For each term's number, the words that it makes with its neighbours, as `work tree` does. Each counts as both."""
    pairs = {
        first.words[0] + second.words[0]: number
        for number, (first, second) in enumerate(pairwise(terms))
        if first.is_plain_word and second.is_plain_word and min(len(first.words[0]), len(second.words[0])) > 2
    }
    joined = defaultdict(list)
    for word in pairs.keys() & await corpus.db.words_from(list(pairs), 1) if pairs else ():
        joined[pairs[word]].append(word)
        joined[pairs[word] + 1].append(word)
    return joined


async def _forms(corpus: Corpus, word: str, query_language: str) -> dict[str, set[str]] | None:
    """By the languages of the pages that have the word. None if no page has it in any form."""
    pages = await corpus.some_with(Choice([(word,)]), _SAMPLED_PAGES)
    is_known, possible = bool(pages), languages_for(word)
    if not possible:
        return {} if is_known else None
    if not is_known:
        if not (alike := await _forms_in(corpus, word, possible)):
            return None
        pages = await corpus.some_with(Choice([(form,) for form in alike]), _SAMPLED_PAGES)
    spoken = {stemmed_as(word, language) for language in await _languages_of(corpus, pages)}
    hinted = {stemmed_as(word, language) for language in ("", query_language, *corpus.languages)}
    forms = await _forms_in(corpus, word, sorted(spoken | hinted))
    if is_known:
        return forms
    for form, languages in forms.items():
        holders = await corpus.some_with(Choice([(form,)]), _SAMPLED_PAGES)
        if any(stemmed_as(word, language) in languages for language in await _languages_of(corpus, holders)):
            return forms
    return None


async def _languages_of(corpus: Corpus, pages: list[Listing]) -> set[str]:
    undeclared = [page for page in pages if not page.facts.language]
    sample = undeclared[:: -(-len(undeclared) // _DETECTED_PAGES) or 1]
    return {page.facts.language for page in pages} | {await corpus.language_of_forms(page) for page in sample}


async def _forms_in(corpus: Corpus, word: str, languages: list[str]) -> dict[str, set[str]]:
    """The other forms that the index has. Of a stem that starts very many words, some may be missed."""
    words = set(await corpus.db.words_from(english_forms(word), 1)) if "en" in languages else set()
    starts = {commonprefix([word, *stems([word], other)]) for other in languages if other != "en"}  # noqa: RUF071
    starts = {word[: max(len(start), _SHORTEST_STEM)] for start in starts}
    for start in sorted(starts, key=len):
        listed = await corpus.db.words_from([start], _LISTED_WORDS)
        words.update(listed)
        if len(listed) < _LISTED_WORDS:
            break  # that was all of them, those with the longer starts too
        words.update(await corpus.db.words_from(_short_forms(start, word, listed, languages), 1))
    forms = defaultdict(set)
    for language in languages:
        for form in forms_among(sorted(words - {word}), word, language):
            forms[form].add(language)
    return dict(forms)


def _short_forms(start: str, word: str, listed: Sequence[str], languages: list[str]) -> list[str]:
    """Guesses, with endings of up to two of the letters that were seen."""
    letters = ["", *{letter for other in (word, *listed) for letter in other if not letter.isdigit()}]
    guesses = {start + first + second for first in letters for second in letters}
    guesses.update(word + letter for letter in letters)
    return sorted({form for language in languages[:3] for form in forms_among(guesses, word, language)})
