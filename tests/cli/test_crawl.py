import os
import pty
import signal
import threading
from contextlib import suppress

import pytest

from tests.support.crawls import wait_until
from tests.support.web import Reply, page, plain

QUICK = ("--delay", 0, "--workers", 1)


def test_a_pipe_gets_plain_lines_that_count_outcomes_and_name_the_next_command(web, crawl):
    shell = Reply('<!doctype html><title>App</title><div id="root"></div><script src="/app.js"></script>')
    site = web.site({"/robots.txt": plain("User-agent: *\nDisallow: /no"), "/": page("/no", "/gone", "/app")})
    site.routes["/app"] = shell
    down = web.site({"/robots.txt": Reply(status=503)})
    done = crawl.cli("crawl", site.url(), "--seeds", "-", "--wait", 0, "--max-depth", 3, *QUICK, input=down.url())
    assert (done.returncode, done.stdout) == (0, "")
    for words in ("3 pages fetched", "2 indexed", "1 disallowed", "1 gone", "need JavaScript", "crawler export"):
        assert words in done.stderr
    assert f"{down.address}, 1 URL: robots.txt cannot be fetched" in done.stderr
    assert "\x1b" not in done.stderr

    site.routes["/app"] = Reply(status=404)
    site.routes["/"] = Reply(status=403)
    again = crawl.cli("crawl", "--refresh", "--older-than", "0s", "--wait", 0)
    assert again.returncode == 0
    for words in ("PoliteCrawler", "scope host", "depth up to 3", "0 new, 0 changed, 0 unchanged, 2 removed"):
        assert words in again.stderr
    assert f"{site.address} lost most of its pages" in again.stderr


def test_with_no_page_at_all_it_says_why_and_exits_1(web, crawl):
    closed, dead = web.site({"/robots.txt": plain("User-agent: *\nDisallow: /")}), web.site()
    dead.stop()
    done = crawl.cli("crawl", closed.url(), dead.url(), "--wait", 0, *QUICK)
    assert done.returncode == 1
    assert f"{closed.url()}: robots.txt disallows it" in done.stderr
    assert f"{dead.url()}: nothing listens on that port" in done.stderr


def test_wrong_usage_exits_2(crawl):
    done = crawl.cli("crawl")
    assert done.returncode == 2
    assert "no seed" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_what_was_fetched_and_a_bare_crawl_carries_on(web, crawl, number):
    site = web.site({"/robots.txt": plain(""), "/": page("/a", "/b"), "/a": [page(delay_s=600), page()], "/b": page()})
    process = crawl.start("crawl", site.url(), *QUICK, start_new_session=True)
    wait_until(lambda: "/a" in site.paths)
    os.killpg(process.pid, number)  # as a terminal does, to the workers too
    _, said = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "Interrupted" in said
    assert "Traceback" not in said
    crawl.run(agent=None, delay=None)
    assert site.paths == ["/", "/a", "/a", "/b"]


def test_a_terminal_shows_live_progress_and_a_second_crawl_is_refused(web, crawl):
    site = web.site({"/": page("/a"), "/a": Reply(status=429, headers={"Retry-After": "55"})})
    screen, terminal = pty.openpty()
    process = crawl.start("crawl", site.url(), *QUICK, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    shown = bytearray()

    def watch():
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as stream:
            while part := stream.read(4096):
                shown.extend(part)

    threading.Thread(target=watch, daemon=True).start()
    wait_until(lambda: b"1 host waiting: the server asked for a pause" in shown)
    assert b"a second; 1 indexed, 1 queued" in shown

    second = crawl.cli("crawl", site.url("/other"), *QUICK)
    assert second.returncode == 1
    assert "crawl.db" in second.stderr
    assert site.url("/other") not in crawl.urls()
    assert process.poll() is None


@pytest.mark.parametrize(
    "words", [[], ["search", "x", "--limit"], ["export", "--format"], ["get", "x", "--format"], ["get", "x", "--field"]]
)
def test_a_usage_error_does_not_show_a_password_with_a_space(crawl, words):
    done = crawl.cli(*words, "postgresql://ada:open \\sesame@127.0.0.1/crawl", db=False)
    assert "ada:***@" in done.stderr and "sesame" not in done.stderr


@pytest.mark.parametrize(
    "given", ["host=h password='open sesame'", "ada:open sesame@h/c", "postgresql://ada:open\nsesame@h/c"]
)
def test_a_usage_error_hides_each_form_of_password_and_nothing_else(crawl, given):
    extra = crawl.cli("status", "x", "https://a.test:8080/x", "second", given, db=False).stderr
    assert "https://a.test:8080/x second" in extra
    for said in extra, crawl.cli("search", "x", f"--limit={given}", db=False).stderr:
        assert "***" in said and "sesame" not in said


def test_a_usage_error_does_not_show_the_password_of_a_misplaced_address(crawl):
    done = crawl.cli("export", "postgresql://me:sesame@127.0.0.1/crawl", db=False)
    assert done.returncode == 2 and "me:***@127.0.0.1" in done.stderr and "sesame" not in done.stderr
