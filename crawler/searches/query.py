"""What a person typed, as terms to look for, and where the words of a query stand in a text."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice
from os.path import commonprefix
from typing import NamedTuple

from crawler.searches.fillers import UNSPACED_FILLERS, is_filler, language_by_fillers
from crawler.store.database import Choice, Phrase, Query
from crawler.text_folding import STOP_TERM, Folded, fold_lower, is_unspaced

MAX_WORDS = 100

_QUOTES = '"“”„‟«»＂「」『』'
_MINUS = "[-−－﹣]"
_PART = re.compile(
    rf"(?P<minus>(?<!\S){_MINUS}{{0,2}})?(?P<site>(?<!\w)site:(?=[^\s{_QUOTES}]))?"
    rf"(?:[{_QUOTES}](?P<quoted>[^{_QUOTES}]*)[{_QUOTES}]|(?P<bare>[^\s{_QUOTES}、。，；！？]+))",
    re.IGNORECASE,
)
_SIGNS = r"\x00-/:-`{-\x7f"  # the characters that separate words in folded text
_WORD = re.compile(f"[^{_SIGNS}]+")
_HAN = "\u3005-\u3007\u3400-\u9fff\U00020000-\U0003ffff"
_ASKING = "|".join(f"{' '.join(word)} " for word in UNSPACED_FILLERS)
# A run of one script, in folded words that are joined by spaces.
_RUN = re.compile(
    rf"(?P<asking>{_ASKING})|(?P<han>(?:(?!{_ASKING})[{_HAN}] )+)"
    r"|(?P<hiragana>(?:[\u3041-\u309f] )+)|(?P<katakana>(?:[\u30a0-\u30ff] )+)"
    r"|(?P<hangul>(?:[\uac00-\ud7ff] )+)|(?P<thai>(?:[\u0e00-\u17ff] )+)|\S+ "
)
_PIECE_LENGTHS = {"han": 2, "hangul": 2, "thai": 4}
_LONGEST_HAN_WORD = 3


class Span(NamedTuple):
    """`text[start:end]`, counted in code points."""

    start: int
    end: int


class Term(NamedTuple):
    """A word, or words side by side."""

    words: Phrase
    typed: str
    quoted: bool = False  # every result has it, just so
    dashes: str = ""  # of a command's option, as in `-i` and `--force`
    filler: bool = False
    # A word is two parts of the query. Text without spaces is cut into terms that overlap, with a part a character.
    parts: frozenset[int] = frozenset()

    @property
    def is_plain_word(self) -> bool:
        """Whether other forms and spellings may stand in for it."""
        word = self.words[0]
        is_literal = self.quoted or self.dashes or len(self.words) > 1 or is_unspaced(word[0])
        return not is_literal and len(word) < 40 and not any(map(str.isdigit, word))


class Asked(NamedTuple):
    terms: list[Term]  # in the order that they were typed, with the filler words
    excluded: dict[Phrase, str]  # each as it was typed
    sites: list[str]
    excluded_sites: list[str]
    too_long: bool  # words past `MAX_WORDS` were ignored

    @property
    def wanted(self) -> list[Term]:
        """The terms to look for. Filler words count only in a query that has no others."""
        terms = [term for term in self.terms if not term.filler] or self.terms
        return list(({term.words: term for term in terms} | {t.words: t for t in terms if t.quoted}).values())

    @property
    def language(self) -> str:
        """The language that the filler words give away, or ""."""
        return language_by_fillers([word for term in self.terms for word in term.words])


def read_query(typed: str) -> Asked:
    """Never fails, but may ask for nothing. Words that signs join, as in `os.path`, are one term."""
    terms: list[Term] = []
    excluded: dict[Phrase, str] = {}
    sites: list[str] = []
    excluded_sites: list[str] = []
    room = MAX_WORDS
    for minus, site, quoted, bare in dict.fromkeys(_PART.findall(typed.replace("\0", " "))):
        words = words_of(text := quoted or bare)
        room, words = room - len(words), words[: max(room, 0)]
        if not words:
            continue
        is_option = bare and (
            len(minus) == 2 or (minus == "-" and len(words[0]) == 1 and bare.isascii() and len(words) == 1)
        )
        if site and bare:
            (excluded_sites if minus else sites).append(bare)
        elif minus and not is_option:
            excluded[words] = text
        else:
            first = (MAX_WORDS - room - len(words)) * 2
            if bare and not minus and any(is_unspaced(word[0]) for word in words):
                terms += _pieces(words, first)
            else:
                dashes = "-" * len(minus)
                terms.append(Term(words, dashes + text, bool(quoted), dashes, parts=frozenset((first, first + 1))))
    asked = Asked(terms, excluded, sites, excluded_sites, room < 0)
    language = asked.language
    terms[:] = [
        term._replace(filler=True) if not (term.quoted or term.dashes) and is_filler(term.words, language) else term
        for term in terms
    ]
    return asked


def _pieces(words: Phrase, first: int) -> Iterator[Term]:
    """No dictionary says where words end here, so a long run is cut into short pieces, of which most are words."""
    runs = [(run.lastgroup, tuple(run[0].split())) for run in _RUN.finditer(" ".join(words) + " ")]
    for script, run in runs:
        length = min(_PIECE_LENGTHS.get(script or "", len(run)), len(run))
        if script == "han" and len(run) <= _LONGEST_HAN_WORD:
            length = len(run)
        for start in range(len(run) - length + 1) if run != (STOP_TERM,) else ():
            piece, parts = run[start : start + length], range(first + start, first + start + max(length, 2))
            # Between other scripts, hiragana are mostly particles and endings.
            is_padding = script == "asking" or (script == "hiragana" and len(runs) > 1)
            yield Term(piece, "".join(piece), filler=is_padding, parts=frozenset(parts))
        first += max(len(run), 2)


def parse_query(typed: str) -> Query:
    """Requires each wanted term just as it was typed."""
    asked = read_query(typed)
    return Query([Choice((term.words,)) for term in asked.wanted], list(asked.excluded))


def words_of(text: str) -> Phrase:
    words = _WORD.findall(fold_lower(text))
    return tuple(words[:-1] if words[-1:] == [STOP_TERM] else words)


def occurrences(choice: Choice, folded: str, limit: int | None = None) -> list[tuple[int, int]]:
    """The first places of any of its phrases in a folded text."""
    return [match.span() for match in islice(pattern_of(tuple(choice.phrases)).finditer(folded), limit)]


def satisfies(text: str, query: Query) -> bool:
    folded = fold_lower(text)
    return all(occurrences(choice, folded, 1) for choice in query.required) and not any(
        occurrences(Choice((phrase,)), folded, 1) for phrase in query.excluded
    )


def highlights(text: str, query: Query) -> list[Span]:
    """Where the searched words are in any text: in order, and never overlapping."""
    folded = Folded(text)
    spans: list[Span] = []
    for place in sorted(place for choice in query.required for place in occurrences(choice, folded.text)):
        start, end = folded.original(*place)
        if spans and start <= spans[-1].end:
            spans[-1] = Span(spans[-1].start, max(end, spans[-1].end))
        else:
            spans.append(Span(start, end))
    return spans


@lru_cache(maxsize=512)
def pattern_of(phrases: Sequence[Phrase]) -> re.Pattern[str]:
    """Finds any of the phrases in a folded text."""
    groups = groupby(sorted(phrases, key=lambda phrase: phrase[0][0]), lambda phrase: phrase[0][0])
    return re.compile(f"(?:{'|'.join(_starting_alike(list(group)) for _, group in groups)})(?![^{_SIGNS}])")


def _starting_alike(phrases: list[Phrase]) -> str:
    """Their common start comes before its look-behind, so that the search can skip ahead to that literal."""
    start = commonprefix([phrase[0] for phrase in phrases])  # noqa: RUF071
    endings = "|".join(f"[{_SIGNS}]++".join(phrase).removeprefix(start) for phrase in phrases)
    return f"{start}(?<![^{_SIGNS}]{start})(?:{endings})"
