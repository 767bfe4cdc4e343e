import asyncio
import time
from unittest.mock import patch

import pytest

import crawler
from crawler.searches import candidates, ranking
from crawler.searches.query import parse_query
from crawler.searches.results import search
from crawler.store.database import Within
from crawler.store.sqlite.database import Sqlite
from tests.support.web import page, plain


def canonical(target, text, head=""):
    return page(text=text, head=f'<link rel="canonical" href="{target}">{head}')


def crawled(web, crawl, routes):
    site = web.site(routes | {"/": page(*routes)})
    crawl.run(site.url())
    return site


def paths(crawl, typed, **options):
    return ["/" + result.url.split("/", 3)[3] for result in crawl.read(search, typed, **options).results]


@pytest.mark.parametrize("first_ids", [12, 1000])
def test_copies_are_one_result_and_a_bad_canonical_hides_nothing(web, crawl, monkeypatch, first_ids):
    monkeypatch.setattr(candidates, "_RANKED_AT_FIRST", first_ids)
    other = web.site({"/": page(text="tide abroad")})
    crawl.run(other.url())
    routes = {
        "/print": canonical("/short", "tide tide tide"),
        "/short": canonical("/main", "tide tide"),
        "/main": canonical("/main", "tide and much else"),
        "/twin1": page(text="tide twin"),
        "/twin2": page(text="tide twin"),
        "/loop1": canonical("/loop2", "tide one"),
        "/loop2": canonical("/loop1", "tide two"),
        "/hidden": page(text="tide", headers={"X-Robots-Tag": "noindex"}),
        "/to-hidden": canonical("/hidden", "tide a"),
        "/to-absent": canonical("/absent", "tide b"),
        "/to-foreign": canonical(other.url(), "tide c"),
        "/to-unrelated": canonical("/", "tide d"),
    }
    crawled(web, crawl, routes)
    found = paths(crawl, "tide", limit=20)
    assert found[0] == "/main"
    assert sorted(path.rstrip("12") for path in found[1:]) == [
        *("/", "/loop", "/to-absent", "/to-foreign", "/to-hidden", "/to-unrelated", "/twin")
    ]


@pytest.mark.parametrize("typed", ['"low tide"', '"low tide" harbour', '"low tide" -ferry'])
def test_the_whole_crawl_is_searched_only_once_for_a_rare_phrase(web, crawl, typed):
    routes = {f"/yes{n}": page(text=f"low tide at berth{n}" + " harbour" * (n % 2)) for n in range(25)}
    crawled(web, crawl, routes | {f"/no{n}": page(text=f"tide low in harbour {n}") for n in range(5)})
    with (
        patch.object(Sqlite, "holders", autospec=True, side_effect=Sqlite.holders) as holders,
        patch.object(Sqlite, "matches", autospec=True, side_effect=Sqlite.matches) as matches,
    ):
        assert sorted(paths(crawl, typed, limit=50)) == sorted(routes)
    asked = [call.args[1:3] for call in holders.call_args_list + matches.call_args_list]
    unbounded = [choice for query, within in asked if within.ids is None for choice in query.required]
    assert sum(("low", "tide") in choice.phrases for choice in unbounded) == 1


def test_pages_of_results_are_filled_past_copies_and_expired_pages(web, crawl, monkeypatch):
    monkeypatch.setattr(candidates, "_RANKED_AT_FIRST", 5)
    monkeypatch.setattr(ranking, "_BATCH", 2)
    expiring = {"X-Robots-Tag": "unavailable_after: 2100-01-01"}
    routes = {f"/copy-{name}": page(text="tide tide") for name in "abcdefgh"}
    routes |= {f"/old-{name}": page(text=f"tide tide {name}", headers=expiring) for name in "abc"}
    routes |= {f"/{name}": page(text=f"tide and {name}") for name in "abcd"}
    crawled(web, crawl, routes)

    async def later(_):
        return time.time() + 100 * 365 * 86400

    with patch.object(Sqlite, "now", later):
        parts = [crawl.read(search, "tide", limit=2, offset=offset) for offset in (0, 2, 4, 6)]
    assert [(len(part.results), part.more) for part in parts] == [(2, True), (2, True), (1, False), (0, False)]
    assert len({result.url for part in parts for result in part.results}) == 5


def test_a_page_that_is_named_after_the_words_comes_first(web, crawl):
    routes = {"/many": page(text="tide table " * 50), "/named": page(title="Tide table", text="other words " * 50)}
    crawled(web, crawl, routes)
    named, many = asyncio.run(crawler.search("tide table", db=crawl.db))
    assert (named.title, named.title_highlights, many.snippet_highlights[0]) == (
        "Tide table",
        [(0, 4), (5, 10)],
        (0, 4),
    )


def test_words_side_by_side_rank_above_words_apart(web, crawl):
    crawled(web, crawl, {"/apart": page(text="table of tide"), "/together": page(text="a tide table of the year")})
    assert paths(crawl, "tide table") == ["/together", "/apart"]


def test_blocked_urls_are_found_only_by_the_links_of_pages_that_may_be_shown(web, crawl):
    def links(*hrefs, words="tide table", **reply):
        return page(text="tide table ferry", body="".join(f"<a href={href}>{words}</a> " for href in hrefs), **reply)

    routes = {
        "/robots.txt": plain("User-agent: *\nDisallow: /no"),
        "/a": links("/no/a", "/no/x.JPG", "/no/x.mp4?v=1", "/no/get?file=x.flac", "/b"),
        "/b": links("/no/b", "/no/a", words="ferry tide table"),
        "/c": links("/no/c", words="other"),
        "/d": links("/no/d", headers={"X-Robots-Tag": "noindex"}),
    }
    site = crawled(web, crawl, routes)
    assert sorted(paths(crawl, "tide table", blocked=True)) == ["/no/a", "/no/b"]
    assert paths(crawl, "tide -ferry", blocked=True, site=site.address) == ["/no/a"]
    assert paths(crawl, "tide", blocked=True, site="other.test") == []
    asyncio.run(crawler.forget(site.url("/b"), db=crawl.db))
    assert paths(crawl, "tide", blocked=True) == ["/no/a"]


def test_blocked_urls_are_found_by_alt_words_and_by_a_link_after_filler(web, crawl):
    body = """<a href=/no/a><img alt=tide></a> <a href=/no/a>ferry</a>
        <a href=/no/b>Read more…</a> <a href=/no/b>harbour</a>"""
    site = crawled(web, crawl, {"/robots.txt": plain("User-agent: *\nDisallow: /no"), "/a": page(body=body)})
    found = [paths(crawl, word, blocked=True) for word in ("tide", "ferry", "harbour")]
    assert found == [["/no/a"], ["/no/a"], ["/no/b"]]
    assert "tide" not in crawl.content(site.url("/a")).text
    asyncio.run(crawler.forget(site.url("/a"), db=crawl.db))
    assert not crawl.read(lambda db: db.matches(parse_query("tide"), Within(), 10))
