"""Both search indexes find the same pages."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.index_entries import index_entry, unpack_columns
from crawler.model.pages import Content, PageFacts
from crawler.store.database import Choice, Query, Within
from crawler.store.queries import upkeep
from crawler.text_folding import fold
from tests.store.crawls import found, keep, links

A = "https://a.test/"


async def test_words_end_at_every_ascii_mark_and_nowhere_else(db):
    text = (
        "See http://Ex.org/a_b?x=1 <b>well-known</b> v3.14e5 me@mail.test it's C:\\dir 'q' !a&b|c:* Straße Москва 東京"
    )
    await keep(db, {A + "1": text, A + "2": "The running dogs"})
    for phrase in (
        "http ex org a b x 1",
        "b well known b",
        "14e5",
        "mail",
        "it s c dir q",
        "strasse",
        "москва",
        "東京",
    ):
        assert await found(db, phrase) == ["1"], phrase
    assert await found(db, "the") == ["2"]
    for phrase in ("run", "dog", "14", "wellknown", "京東"):
        assert await found(db, phrase) == [], phrase


async def test_phrases_exclusions_sites_and_pages_of_results(db):
    texts = {A + "1": ("red", "fox den"), A + "2": "red fox den", "https://sub.a.test/3": "fox red den"}
    await keep(db, texts | {"https://nota.test/4": "red fox cub"})
    assert await found(db, "red fox") == ["2", "4"]
    assert await found(db, "red", "fox", without=["fox den", "cub"]) == ["3"]
    assert await found(db, "fox", without=["red"]) == []
    assert sorted(await found(db, "fox", site="a.test")) == ["1", "2", "3"]
    assert await found(db, "fox", limit=2, offset=1) == ["3", "4"]
    await keep(db, {A + "2": "grey wolf"})
    assert (await found(db, "red fox"), await found(db, "wolf")) == (["4"], ["2"])


async def test_titles_repeats_brevity_and_rare_words_rank_higher(db):
    await keep(db, {f"{A}filler{n}": "common " + "x " * 9 for n in range(12)})
    await keep(db, {A + "long": "owl " + "x " * 90, A + "once": "owl x x", A + "twice": "owl owl x"})
    await keep(db, {A + "title": ("owl", "x x"), A + "c": "common common rare", A + "r": "common rare rare"})
    assert await found(db, "owl") == ["title", "twice", "once", "long"]
    assert await found(db, "common", "rare") == ["r", "c"]


async def test_the_lowest_ids_come_first_wherever_they_lie(db):
    await upkeep.commit(db, links(*(f"{A}{n}" for n in range(9000))))
    numbers = [*range(0, 1100, 50), *range(1015, 1030), *range(2040, 2055), *range(4090, 4100), 8191, 8192, 8999]
    await keep(db, {f"{A}{n}": f"all of {n % 2} {n % 7}x" for n in numbers})
    ids = dict(await db.fetch("SELECT id, url FROM urls WHERE state = 'indexed' ORDER BY id"))
    last_ten = Within(ids=list(ids)[-10:])
    for phrase, step in (("all",), 1), (("of", "0"), 2), (("0x",), 7):
        wanted = [id for id, url in ids.items() if int(url.removeprefix(A)) % step == 0]
        query = Query([Choice([phrase])])
        for limit in (1, 5, 30, 45, 60, 1000):
            assert await db.holders(query, Within(), limit) == wanted[:limit]
            assert await db.holders(query, last_ten, limit) == [id for id in wanted if id in last_ten.ids][:limit]
        others = Query([Choice([("all",)])], [phrase])
        assert sorted(await db.matches(others, Within(), 1000)) == sorted(ids.keys() - wanted)
        for few in list(ids)[::4], list(ids)[:3], []:
            for limit in (1, 5, 1000):
                unwanted = [id for id in few if id not in wanted]
                assert await db.holders(others, Within(ids=few), limit) == unwanted[:limit]


async def test_a_page_with_very_many_or_very_long_words(db):
    words = [f"word{number:012}" for number in range(70_000)]
    await keep(db, {A + "wide": " ".join(words), A + "same": "la " * 20_000 + "end", A + "blob": f"a {'z' * 5000} b"})
    for start in (0, 7984, 7985, 7990, 7999, 16_380, 69_984):
        for size in (2, 16):
            assert await found(db, " ".join(words[start : start + size])) == ["wide"], start
    assert await found(db, words[0], words[-1]) == ["wide"]
    assert await found(db, words[0], without=[words[-1]]) == []
    assert await found(db, f"{words[-1]} {words[-2]}") == []
    assert await found(db, " ".join(words[7970:8030])) == ["wide"]
    assert await found(db, " ".join(words[7970:8000] + words[8001:8030])) == []
    assert await found(db, "la la la end") == await found(db, "la " * 20 + "end") == ["same"]
    assert (await found(db, f"a {'z' * 5000} b"), await found(db, "z" * 4999)) == (["blob"], [])


async def test_any_phrase_is_found_exactly_where_it_stands(db):
    chance = random.Random(3)
    texts = {str(n): chance.choices("abc", [8, 3, 1], k=chance.choice([30, 900, 2500])) for n in range(8)}
    await keep(db, {A + name: " ".join(words) for name, words in texts.items()})
    for _ in range(60):
        words = chance.choice(list(texts.values()))
        start = chance.randrange(len(words))
        phrase = " ".join([*words[start : start + chance.randint(1, 24)], chance.choice("ab")])
        holders = {name for name, words in texts.items() if phrase in " ".join(words)}
        assert set(await found(db, phrase)) == holders, phrase
        assert set(await found(db, "a", without=[phrase])) == texts.keys() - holders, phrase


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(), st.text(), st.lists(st.text(), max_size=2))
def test_an_index_entry_gives_back_the_words_that_it_was_made_of(title, text, alt_words):
    content = Content(text=text, alt_words=alt_words)
    if entry := index_entry(PageFacts("text/html", title), content):
        assert unpack_columns(entry.packed, content) == [entry.title, fold(content.searchable_text)]
        assert entry.title.startswith(fold(title))
    else:
        assert not fold(title + content.searchable_text)
