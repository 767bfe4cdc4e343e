"""Search finds the page that was meant, by the same rules on both databases."""

import pytest
from msgspec.structs import replace

from crawler.content import pack
from crawler.index_entries import index_entry
from crawler.model.frontier import Forgotten, StoredPage
from crawler.model.pages import Content, Directives, PageFacts
from crawler.searches import candidates
from crawler.searches.corpus import Corpus
from crawler.searches.results import search, search_remarks
from crawler.store import connect
from crawler.store.queries import reads, removal, upkeep
from crawler.store.records import Batch, NewPage
from tests.store.crawls import begin, indexed, links

A = "https://a.test/"
PROSE = "Gulls wheel over the quay all day, and the boats come home when the light begins to fail."
GERMAN = "Die alten Häuser stehen am Hafen, und wir gehen jeden Abend dorthin, weil es uns dort so gut gefällt."


def page(text, title="", language="en", directives=Directives(), **content):  # noqa: B008
    return PageFacts("text/html", title, language=language, directives=directives), Content(text=text, **content)


async def store(db, pages):
    await upkeep.commit(db, links(*(A + path for path in pages)))
    batch = Batch()
    for url in map(indexed, await reads.urls(db, [A + path for path in pages])):
        facts, content = pages[url.url.removeprefix(A)]
        facts = replace(facts, text_digest=str(hash((facts.title, content.text))))
        batch.urls.append(url)
        batch.pages.append(NewPage(StoredPage(url, facts, pack(content)), index_entry(facts, content)))
    await upkeep.commit(db, batch)


async def paths(db, typed, **options):
    return [result.url.removeprefix(A) for result in (await search(db, typed, **options)).results]


async def test_forms_fillers_options_and_filters(db):
    await store(
        db,
        {
            "stash": page("Stash a change."),
            "exact": page("Stashing changes."),
            "half": page("Change nothing.", "Change"),
            "french": page("Il a stashed une maison.", language="fr"),
            "docs/haus": page(GERMAN, language=""),
            "russian": page("Это красная книга.", language="ru"),
            "plain": page("Then I rebase."),
            "option": page("Run rebase -i now."),
            "tokyo": page("明日の東京の天気です。", language="ja"),
            "chinese": page("安装软件包。", language="zh"),
            "joined": page("Add a worktree."),
            "kyoto": page("関東。京都の祭り。", language="ja"),
        },
    )
    for typed, expected in {
        "how do I go stashing changes": ["exact", "stash"],
        "stashing changes": ["exact", "stash", "half"],
        '"stashing changes"': ["exact"],
        '"stash" changes -nothing': ["stash"],
        "Haus": ["docs/haus"],
        "maisons": ["french"],
        "красный": ["russian"],
        "rebase -i": ["option", "plain"],
        "東京": ["tokyo"],
        "東京の天気予報はどうですか": ["tokyo"],
        "如何安装软件包": ["chinese"],
        "work tree": ["joined"],
        "東京 －明日": [],
        "hafen change site:a.test/docs": ["docs/haus"],
        "hafen -site:a.test/docs": [],
    }.items():
        assert await paths(db, typed) == expected, typed
    assert await paths(db, "hafen site:a.test", site="a.test/other") == []
    assert await paths(db, "hafen change maison", language="de") == []
    assert await paths(db, "hafen change", language="de,ja") == ["docs/haus"]
    assert await paths(db, "stashed", language="fr") == ["french"]
    assert (await search(db, "如何安装软件包")).results[0].missing == []
    found = await search(db, typed := "stashing changes -ferry")
    assert [result.missing for result in found.results] == [[], [], ["stashing"]]
    assert found.results[1].snippet_highlights == [(0, 5), (8, 14)]
    assert "“ferry”" in search_remarks(typed, found, None, False)[0]


async def test_corrections_come_only_from_text_that_may_be_shown(db):
    await store(
        db,
        {
            "first": page("A lighthouse and a wombat."),
            "open": page("The lighthouse keeper."),
            "part": page("Ask for the swordfish.", quotable="Ask for the"),
            "quiet": page("Marzipan.", directives=Directives(nosnippet=True)),
        },
    )
    assert (await search(db, "wombot")).corrections == {"wombot": "wombat"}
    await removal.forget(db, [Forgotten(A + "first", exact=True)])
    assert await db.words_from(["womb", "light"], 5) == ["lighthouse"]
    for typo in ("lihgthouse", "lighthose", "kighthouse", "ighthouse", "lighthouuse", "lighthowze"):
        found = await search(db, typo)
        assert (found.corrections, len(found.results)) == ({typo: "lighthouse"}, 1)
        assert "“lighthouse”" in search_remarks(typo, found, None, False)[0]
    assert (await search(db, "lighthousekeeper")).corrections == {"lighthousekeeper": "lighthouse keeper"}
    for typo in ("wombot", "theswordfish", "swordfesh", "marzipon", '"lighthose"'):
        found = await search(db, typo)
        assert (found.corrections, found.results) == ({}, []), typo


async def test_what_a_crawler_knows_of_a_page_ranks_it(db):
    pages = {f"menu{n}": page(f"Moorings and more\n{PROSE} {'Calm. ' * n}", f"Day {'x' * n}") for n in range(4)}
    pages |= {
        "content": page(f"{PROSE} We rent moorings."),
        "sentence": page(f"Fees\n{PROSE} Anchor."),
        "heading": page(f"Anchor\n{PROSE} Fees."),
        "other": page("A buoy is red."),
        "buoy.html": page("A buoy is big."),
        "dues": page("A cargo is due."),
        "portcargo.html": page("A cargo is big."),
        "unlinked": page("The pilot is in."),
        "linked": page("The pilot is up."),
        "index": page("Pilot", links=[A + "linked"], anchors=["Pilot"]),
    }
    await store(db, pages)
    firsts = {"moorings": "content", "anchor": "heading", "buoy": "buoy.html", "cargo": "portcargo.html"}
    for typed, first in (firsts | {"pilot": "linked"}).items():
        assert (await paths(db, typed))[0] == first, typed


async def test_a_page_that_changes_during_a_search_is_shown_by_its_new_directives(db, monkeypatch):
    await store(db, {"a": page("The tide is out."), "b": page("A tide.")})
    as_now_stored = Corpus.as_now_stored

    async def after_a_refresh(corpus, listings):
        await store(db, {"a": page("The tide is secret.", directives=Directives(nosnippet=True))})
        return await as_now_stored(corpus, listings)

    monkeypatch.setattr(Corpus, "as_now_stored", after_a_refresh)
    assert {each.url: each.snippet for each in (await search(db, "tide")).results} == {
        A + "a": None,
        A + "b": "A tide.",
    }


async def test_translations_and_near_copies_are_one_result(db):
    long = " ".join(f"word{n}" for n in range(200))
    await store(
        db,
        {
            "de/wall": page("Eine Firewall.", language="de"),
            "fr-FR/wall": page("Not yet translated: firewall."),
            "en/wall": page("What a firewall does all day."),
            "it/contact": page("Helpdesk for laptops."),
            "hr/contact": page("Helpdesk for leave."),
            "v1": page(f"Sluice {long}", "Manual 1"),
            "v2": page(f"Sluice {long} again", "Manual 2"),
            "v3": page(f"Sluice {long[::-1]}", "Manual 3"),
        },
    )
    assert await paths(db, "firewall") == ["en/wall"]
    assert await paths(db, "was ist eine Firewall") == await paths(db, "firewall", language="de") == ["de/wall"]
    assert sorted(await paths(db, "helpdesk")) == ["hr/contact", "it/contact"]
    assert sorted(await paths(db, "sluice")) in (["v1", "v3"], ["v2", "v3"])


async def test_among_very_many_matches_a_named_page_is_first_and_paging_reaches_all(db, monkeypatch):
    monkeypatch.setattr(candidates, "_RANKED_AT_FIRST", 8)
    await store(db, {f"p{n}": page(f"tide {n}") for n in range(50)})
    await store(db, {"named": page("High water.", "Tide")})
    found = [path for offset in (0, 20, 40) for path in await paths(db, "tide", limit=20, offset=offset)]
    assert found[0] == "named" and len(found) == len(set(found)) == 51


@pytest.mark.parametrize("budget", [0, 40_000])
@pytest.mark.parametrize("query", ['"not in"', "water tide", "water tide -ferry"])
async def test_the_best_page_is_first_though_it_was_crawled_last(db, monkeypatch, budget, query):
    monkeypatch.setattr(candidates, "_WEIGHED_USES", budget)
    await store(db, {f"p{n}": page(f"The water is not in, nor is tide {n}. Not one boat in {n}.") for n in range(70)})
    await store(db, {"last": page("Water tide not in. " * 5)})
    assert await paths(db, query, limit=1) == ["last"]


async def test_the_index_is_not_asked_to_order_a_few_matches(db, monkeypatch):
    await store(db, {"text": page("The tide is out."), "named": page("High water.", "Tide")})
    asked, matches = [], db.matches

    async def noting(query, *rest):
        asked.append(query)
        return await matches(query, *rest)

    monkeypatch.setattr(db, "matches", noting)
    assert await paths(db, "tide") == ["named", "text"]
    assert not asked


async def test_postgres_asks_its_index_however_common_a_word_is(postgres, monkeypatch):
    async with connect(postgres, write=True) as db:
        await store(await begin(db), {f"p{n}": page(f"tide {PROSE}", f"Day{n}") for n in range(300)})
        await db.fetch("ANALYZE")
    async with connect(postgres) as db:
        plans, fetch = [], db.fetch

        async def explaining(sql, *values):
            plans.extend(line for (line,) in await fetch(f"EXPLAIN {sql}", *values))
            return await fetch(sql, *values)

        monkeypatch.setattr(db, "fetch", explaining)
        assert await paths(db, "day7") == ["p7"]
        assert len(await paths(db, 'tide -day7 -"day8 tide"')) == 10
    uses = [line.split(":")[0].strip() for line in plans if "search_keys" in line]
    assert set(uses) == {"Index Cond", "Recheck Cond"}
