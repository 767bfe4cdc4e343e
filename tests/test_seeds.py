import csv
import gzip
import io
import sys
import tracemalloc
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.errors import UsageError
from crawler.seeds import Seed, read_seeds, typed_seeds
from crawler.urls import normalize

A, B, C = "https://a.org/", "https://b.org/page", "https://c.org/x"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Saves a list and reads it, giving its URLs and its problems by line number."""
    folder = tmp_path_factory.mktemp("seeds")

    def read(content, name="seeds.txt"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        problems = {}
        return [seed.url for seed in read_seeds(folder / name, problems.__setitem__)], problems

    return read


@pytest.mark.parametrize(
    ("text", "url", "bare"),
    [
        ("HTTP://Example.ORG:80/a#top", "http://example.org/a", False),
        (" example.org ", "https://example.org/", True),
        ("bücher.de/ü", "https://xn--bcher-kva.de/%C3%BC", True),
        ("пример.рф", "https://xn--e1afmkfd.xn--p1ai/", True),
        ("shop.co.za", "https://shop.co.za/", True),
        ("bun.sh", "https://bun.sh/", True),
        ("wiki:8080", "https://wiki:8080/", True),
        ("[::1]:8000", "https://[::1]:8000/", True),
        ("https://a.org/@ann/my file", "https://a.org/@ann/my%20file", False),
    ],
)
def test_a_typed_seed_is_normalised_and_trusted(text, url, bare):
    assert list(typed_seeds([text])) == [Seed(url, bare, trusted=True)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a web address"),
        ("ftp://a.org/", "not a web address"),
        ("/docs", "not a web address"),
        ("5", "does not look like"),
        ("0.5", "does not look like"),
        ("missing.txt", "does not look like"),
        ("ann@a.org", "e-mail"),
        ("https://a.org/" + "x" * 3000, "limit of 2500"),
        ("https://ann:hunter2@a.org/", "config file"),
        ("ann:hunter2@a.org", "config file"),
        ("https://ann:hunter2/x@a.org/", "not a web address"),
    ],
)
def test_a_bad_typed_seed_is_refused_briefly_and_without_its_password(text, message):
    with pytest.raises(UsageError, match=message) as error:
        list(typed_seeds([text]))
    assert "hunter2" not in str(error.value)
    assert len(str(error.value)) < 200


def test_a_typed_file_name_points_to_the_option(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "seeds.md").touch()
    with pytest.raises(UsageError, match="--seeds"):
        list(typed_seeds(["seeds.md"]))


def test_in_a_list_only_literals_and_localhost_are_trusted(monkeypatch):
    lines = b"a.org\nhttp://wiki.internal/\nlocalhost.a.org\nlocalhost:8000\n10.0.0.1\nhttp://[::1]/"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines)))
    seeds = list(read_seeds("-", lambda *problem: pytest.fail(str(problem))))
    assert [seed.trusted for seed in seeds] == [False, False, False, True, True, True]
    assert [seed.bare for seed in seeds] == [True, False, True, True, True, False]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(read, encoding, newline):
    text = newline.join(["bücher.de", "# news", "", f"  {B}  # weekly", "oops", f'"{C}"']).encode(encoding)
    urls, problems = read(text)
    assert urls == ["https://xn--bcher-kva.de/", B, C]
    assert list(problems) == [5]


@pytest.mark.parametrize(
    "text",
    [
        f"URL\n{A}\n{B}",
        f"My sites\n\nWebsite\n{A}\n{B}",
        f"1,a.org\n2,{B}",
        f"rank,domain\n1,a.org\nrank,domain\n2,{B}\n",
        f"#N/A,a.org\n#1,{C}\n#DIV/0!,{B}",
        f"1 a.org\n2   {B}",
        f"- {A}\n- {B}",
        f"url,visits\n{A},1\n{B},2",
        f"url,note\n{A}\n{B},new",
        f"Seite;Anteil\n{A};1,5\n{B};2,5",
        f"{A},Home\n{B},About us",
        f"{A},\n{B},",
        f"{A}\t1\n{B}\t2",
        f"#,Name,Link\n1,Ann,{A}\n2,Bob,{B}",
        f"name | site\nAnn | {A}\nBob | {B}",
        f"sep=;\nSites, by owner;;\n;;\nOwner;E-mail;Web\nAnn;ann@x.org;a.org\n;;\nBob;bob@y.org;{B}",
        f"file,score,day,where\nreport.pdf,3.5,01.02.2024,{A}\nnotes.md,10,1.2.24,{B}",
        f'note,url\n"two\n# lines, and ""quotes""",{A}\n"x",{B}',
        f'note,url\n"left open,{A}\nplain,{B}',
        f"referrer,URL\n{C},{A}\n{C},{B}",
        f"Rank,Domain,TLD,IDN_Domain\n1,a.org,org,c.org\n2,{B},org,c.org",
        f"company,homepage\nBooking.com,{A}\nShop.de,{B}",
    ],
)
def test_tables_as_people_save_them(read, text):
    assert read(text) == ([A, B], {})


@pytest.mark.parametrize("separator", ",;|")
@pytest.mark.parametrize(
    "lines",
    [
        ["https://a.org/x,y"],
        ["https://a.org/item,1", "https://a.org/item,2", "https://a.org/item,3"],
        ["https://a.org/@1,2,3z", B, "https://c.org/?to=x.org,y.org"],
        ["https://a.org/?to=x,https://b.org/", B],
    ],
)
def test_separators_in_a_plain_list_stay_in_the_url(read, lines, separator):
    lines = [line.replace(",", separator) for line in lines]
    assert read("\n".join(lines)) == (lines, {})
    assert read("\n".join(["url", *lines]), "seeds.csv") == (lines, {})


def test_a_title_or_a_bad_line_does_not_turn_a_list_into_a_table(read):
    urls, problems = read(f"Sites, March\n{A}\n{B},2\n")
    assert (urls, list(problems)) == ([A, f"{B},2"], [1])
    urls, problems = read(f"{B},1\n{B},2\nsee,c.org\n")
    assert (urls, list(problems)) == ([f"{B},1", f"{B},2"], [3])


def test_the_name_of_a_file_settles_whether_it_has_columns(read):
    text = f"{A},1\n{B},2\n{C},3"
    assert read(text, "seeds.CSV") == ([A, B, C], {})
    with pytest.raises(UsageError, match="could divide columns"):
        read(text)


def test_a_url_is_never_cut_at_an_unquoted_separator(read):
    assert read(f"rank,url\n1,{A}\n2,{B},2") == ([A, f"{B},2"], {})
    urls, problems = read(f"url,rank\n{A},1\n{B},2,2")
    assert urls == [A]
    assert "quotes" in problems[3]


@pytest.mark.parametrize("header", ["", "from,to\n", "Source URL,Target URL\n"])
def test_two_columns_of_addresses_are_ambiguous(read, header):
    with pytest.raises(UsageError, match=r"seeds\.txt: columns 1 and 2"):
        read(f"{header}{A},{B}\n{B},{C}")


@pytest.mark.parametrize(
    "line",
    [
        *["1", "3.5", "0x7f", "01.02.2024", "12:30", "1/2", "ann@a.org", "report.pdf", "README.md", "john.smith"],
        *["Total", "My seeds", "ftp://a.org", "http://", f"{A} {B}", "C:\\seeds.txt", "https://ann:hunter2@a.org"],
        pytest.param(A + "x" * 400_000, id="long"),
    ],
)
def test_a_bad_line_is_reported_and_the_rest_are_read(read, line):
    urls, problems = read(f"{line}\n{A}\n{line}\n{B}\n")
    assert (urls, list(problems)) == ([A, B], [1, 3])
    assert "hunter2" not in problems[1]
    assert len(problems[1]) < 200


def test_bad_rows_of_a_table_are_reported_by_line(read):
    urls, problems = read(f'From,{C}\nname,url\n"two\nlines",\nAnn,n/a\nBob,bun.sh\nTotal')
    assert (urls, list(problems)) == (["https://bun.sh/"], [1, 3, 5, 7])


def test_a_legacy_encoding_spoils_only_the_addresses_that_it_touches(read):
    urls, problems = read(f"name,url\nMüller,{A}\nKöln,{A}ü".encode("cp1252"))
    assert urls == [A]
    assert "UTF-8" in problems[3]


def test_a_list_that_cannot_be_read_is_refused_at_the_call(tmp_path):
    with zipfile.ZipFile(tmp_path / "seeds.xlsx", "w") as workbook:
        workbook.writestr("sheet1.xml", A)
    (tmp_path / "seeds.gz").write_bytes(gzip.compress(A.encode()))
    cases = {"seeds.xlsx": "as CSV", "seeds.gz": "Unpack", "missing": "No such file", "": "directory"}
    for name, message in cases.items():
        with pytest.raises(UsageError, match=message):
            read_seeds(tmp_path / name, print)
    with pytest.raises(UsageError, match="not a URL"):
        read_seeds("https://a.org/sitemap.xml", print)


@pytest.mark.parametrize("urls_before", [0, 300])
@pytest.mark.parametrize(
    "key",
    [
        "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----",
        "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n-----END OPENSSH PRIVATE KEY-----",
        "-----BEGIN ML-DSA-65 PRIVATE KEY-----\nhunter2\n-----END ML-DSA-65 PRIVATE KEY-----",
        "MC4CAQAwBQYDK2VwBCIEIhunter2",
        f'{{"kty":"OKP","crv":"Ed25519","d":"{"hunter2X" * 6}"}}',
        f'{{\n  "crv": "Ed25519",\n  "d": "{"hunter2X" * 6}",\n  "kty": "OKP"\n}}',
        repr({"kty": "OKP", "d": "hunter2X" * 6}),
        f'KEY="{{\\"d\\":\\"{"hunter2X" * 6}\\"}}"',
    ],
)
def test_a_private_key_in_the_list_is_not_quoted(read, urls_before, key):
    with pytest.raises(UsageError, match="holds a private key") as error:
        read(f"{A}\n" * urls_before + key + "\n", "bot.key")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("value", ["how-to-grow-tomatoes-on-a-small-balcony-in-winter", "A" + "東京" * 25])
def test_json_beside_a_url_is_not_taken_for_a_key(read, value):
    assert read(f'url\tmeta\n{A}\t{{"d":"{value}"}}\n') == read(f"{A}\n")


@pytest.mark.parametrize("text", ["", "\ufeff", "# nothing yet\n\n", "url,name\n"])
def test_an_empty_list_has_no_seeds(read, text):
    assert read(text) == ([], {})


def test_memory_does_not_grow_with_the_list(tmp_path):
    file = tmp_path / "seeds.csv"
    file.write_text(f'"{"x" * 2000}",{A}\n' * 5000 + "y" * 10_000_000)
    problems = {}
    tracemalloc.start()
    try:
        count = sum(1 for _ in read_seeds(file, problems.__setitem__))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (count, list(problems)) == (5000, [5001])
    assert peak < 6_000_000


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    rows=st.lists(st.tuples(st.text('ab ,;"\t\n', max_size=8), st.text("ab,;|=", max_size=8)), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t|"),
    url_first=st.booleans(),
)
def test_whatever_a_spreadsheet_writes_reads_back(read, rows, separator, url_first):
    table = [["note", "url"], *([note, A + path] for note, path in rows)]
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows(row[::-1] if url_first else row for row in table)
    assert read(saved.getvalue()) == ([A + path for _, path in rows], {})


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([A, "b.org", "url", "site", "1", "@", "#", "é", *',;|\t \n\n\r"'])).map("".join))
def test_any_text_gives_normal_urls_or_a_usage_error(read, text):
    try:
        urls, _ = read(text)
    except UsageError as error:
        assert "column" in str(error)
    else:
        assert urls == [normalize(url) for url in urls]
