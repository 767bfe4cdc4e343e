"""Each control, through `crawler search` and `crawler cached`, on one crawl."""

import asyncio
import os
import pty
import sqlite3
import subprocess
from contextlib import closing, suppress
from datetime import UTC

import pytest
from click.testing import CliRunner

import crawler
from crawler.cli import app
from tests.pages.test_process import make_pdf
from tests.support.crawls import COMMAND, Crawl
from tests.support.disk import stored_bytes
from tests.support.web import Reply, Web, moved, page, plain

LONG = "The lantern room is at the top of the tower, and its lens turns on a bath of mercury all night."


def saying(directive, text):
    return page(text=text, head=f'<meta name="robots" content="{directive}">')


def pdf(words, directive="all"):
    return Reply(make_pdf(words), type="application/pdf", headers={"X-Robots-Tag": directive})


ROUTES = {
    "/open": page(title="Café lantern", text=f"{LONG} In C++ and 東京の天気."),
    "/noindex": saying("noindex", "lantern unlistedword"),
    "/none": saying("none", "lantern unlistedword"),
    "/expired": saying("unavailable_after: 2100-01-01", "lantern"),
    "/nosnippet": saying("nosnippet", "lantern quiet"),
    "/short": saying("max-snippet:30", LONG),
    "/noarchive": saying("noarchive", "lantern fleeting <!-- markuponly -->"),
    "/part": page(text="lantern <span data-nosnippet>password</span> here"),
    "/refused": page(text="lantern unlistedword", headers={"Content-Signal": "search=no"}),
    "/hostile": plain("lantern \x1b]0;title\x07 \x9b2J\r\nnext"),
    "/open.pdf": pdf("lantern annual"),
    "/noindex.pdf": pdf("lantern unlistedword", "noindex"),
    "/nosnippet.pdf": pdf("lantern quiet", "nosnippet"),
    "/noarchive.pdf": pdf("lantern fleeting", "noarchive"),
    "/old": moved("/open"),
}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    web, crawl = Web(), Crawl(tmp_path_factory.mktemp("searching"))
    home = page(*ROUTES, "/missing", body="<a href=/private/keys>spare keys</a> <a href=/private/a.png>keys</a>")
    site = web.site(ROUTES | {"/": home, "/robots.txt": plain("User-agent: *\nDisallow: /private")})
    crawl.run(site.url())
    web.close()
    with closing(sqlite3.connect(crawl.db)) as db, db:  # as if that date had passed since the crawl
        db.execute("UPDATE pages SET facts = replace(facts, '4102444800', '1000000000')")
    return crawl, site


def on_terminal(crawl, *words):
    ours, theirs = pty.openpty()
    with subprocess.Popen([*COMMAND, *words, "--db", crawl.db], stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while part := os.read(ours, 65536):
                shown += part
    os.close(ours)
    return process.returncode, shown.decode()


def test_results_obey_each_control(shared):
    crawl, site = shared
    found = {
        row["url"].removeprefix(site.origin): row for row in crawl.json("search", "lantern", "--json", "--limit", 99)
    }
    assert "/expired" in crawl.indexed(site)
    assert {path: (row["snippet"], row["cached"]) for path, row in found.items() if path != "/hostile"} == {
        "/open": (f"{LONG} In C++ and 東京の天気.", True),
        "/nosnippet": (None, False),
        "/short": ("The lantern room is at the…", False),
        "/noarchive": ("lantern fleeting", False),
        "/part": ("lantern…", True),
        "/open.pdf": ("lantern annual", True),
        "/nosnippet.pdf": (None, False),
        "/noarchive.pdf": ("lantern fleeting", False),
    }


def test_a_withheld_part_is_searchable_but_never_shown(shared):
    crawl, site = shared
    for output in (crawl.cli("search", "password").stdout, crawl.cli("cached", site.url("/part")).stdout):
        assert "lantern" in output and "password" not in output


def test_withheld_content_never_reaches_the_disk(shared):
    held = stored_bytes(shared[0].db)
    assert b"mercury" in held and held.count(b"%PDF") == 2
    assert b"unlistedword" not in held and b"markuponly" not in held


def test_a_blocked_url_is_listed_bare(shared):
    crawl, site = shared
    (row,) = crawl.json("search", "keys", "--blocked", "--json")
    assert (row["url"], row["title"], row["snippet"], row["cached"]) == (site.url("/private/keys"), None, None, False)


@pytest.mark.parametrize(
    ("words", "paths"),
    [
        (["CAFE", "mercury"], ["/open", "/short"]),
        (["--annual"], ["/open.pdf"]),
        (["anual"], ["/open.pdf"]),
        (["pasword"], []),
        (["mercury", "--language", "de"], []),
        (["-here", "-cafe", "mercury"], ["/short"]),
        (["“lantern annual”"], ["/open.pdf"]),
        (["c++"], ["/open"]),
        (["東京"], ["/open"]),
        (["annual\0"], ["/open.pdf"]),
        (["annual", *(f"-w{number}" for number in range(10_000))], ["/open.pdf"]),
        (['"'], []),
        (["-lantern"], []),
        (["annual", "--site", "HTTP://127.9.0.1.:1/"], ["/open.pdf"]),
        (["annual", "--site", "127.9.0.1/page"], []),
        (["annual", "--site", "other.test"], []),
    ],
)
def test_anything_typed_is_a_query(shared, words, paths):
    crawl, site = shared
    done = CliRunner().invoke(app, ["search", *words, "--db", crawl.db])
    assert done.exit_code == 0
    assert [word.removeprefix(site.origin) for word in done.stdout.split() if "://" in word] == paths
    assert paths or done.stderr.startswith("No ")


def test_words_are_highlighted_on_a_terminal_only_and_pages_cannot_drive_it(shared):
    crawl, site = shared
    assert "\x1b" not in crawl.cli("search", "next").stdout
    _, results = on_terminal(crawl, "search", "next")
    _, copy = on_terminal(crawl, "cached", site.url("/hostile"))
    assert "mnext\x1b[0m" in results and "\r\nnext" in copy
    assert not any(code in results + copy for code in ("\x1b]", "\x07", "\x9b"))


def test_a_closed_pipe_is_no_error_message(shared):
    process = shared[0].start("search", "lantern")
    process.stdout.close()
    with process:
        assert process.stderr.read() == ""


@pytest.mark.parametrize(
    ("path", "reason", "words"),
    [
        ("/noindex", "noindex", "noindex"),
        ("/noindex.pdf", "noindex", "noindex"),
        ("/expired", "expired", "unavailable_after"),
        ("/nosnippet", "nosnippet", "nosnippet"),
        ("/short", "max_snippet", "max-snippet:30"),
        ("/noarchive", "noarchive", "noarchive"),
        ("/noarchive.pdf", "noarchive", "noarchive"),
        ("/refused", "purpose", "purpose"),
        ("/private/keys", "robots_txt", "Disallow: /private"),
        ("/missing", "not_found", "404"),
        ("/never", "unknown", "not come across"),
    ],
)
def test_the_reason_for_no_copy(shared, path, reason, words):
    crawl, site = shared
    with pytest.raises(crawler.CrawlerError, match=words) as refusal:
        asyncio.run(crawler.cached(site.url(path), db=crawl.db))
    assert refusal.value.reason == reason


def test_no_copy_fails_the_command(shared):
    crawl, site = shared
    done = crawl.cli("cached", site.url("/noarchive"))
    assert (done.returncode, done.stdout) == (1, "") and "its owner said noarchive" in done.stderr


@pytest.mark.parametrize("spelling", ["{}/open", " HTTPS://{}/x/../%6Fpen#top", "{}/open/", "http://{}/old"])
def test_any_spelling_finds_the_copy(shared, spelling):
    crawl, site = shared
    copy = asyncio.run(crawler.cached(spelling.format(f"{site.address}:{site.port}"), db=crawl.db))
    assert (copy.url, copy.body, copy.fetched_at.tzinfo) == (site.url("/open"), ROUTES["/open"].body, UTC)


def test_a_pdf_goes_into_a_pipe_but_not_onto_a_terminal(shared):
    crawl, site = shared
    assert crawl.cli("cached", site.url("/open.pdf")).stdout.encode() == ROUTES["/open.pdf"].body
    status, shown = on_terminal(crawl, "cached", site.url("/open.pdf"))
    assert status == 1 and "> FILE" in shown and "%PDF" not in shown
