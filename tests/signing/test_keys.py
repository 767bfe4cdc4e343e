"""`crawler key`, the key file, and the settings that name it."""

import os
import re
import sys
import time
from base64 import b64encode
from hashlib import sha256

import pytest
from click.testing import CliRunner
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from crawler.cli import app
from crawler.config import load_profile
from crawler.config.key_file import make_key, read_key
from crawler.errors import UsageError
from tests.signing.verifier import public_keys, verify


def written(key, form=PrivateFormat.PKCS8, passphrase=None):
    encryption = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    return key.private_bytes(Encoding.PEM, form, encryption).decode()


KEY, OTHER_CURVE = ed25519.Ed25519PrivateKey.generate(), ec.generate_private_key(ec.SECP256R1())
PEM, PUBLIC = written(KEY), KEY.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
SECRET = PEM.splitlines()[1]


def key_command(*words):
    return CliRunner().invoke(app, ["key", *map(str, words)], catch_exceptions=False)


def test_a_key_is_made_for_its_owner_alone_and_then_only_read(tmp_path):
    file, umask = tmp_path / "bot.pem", os.umask(0)
    try:
        made = key_command(file)
    finally:
        os.umask(umask)
    pem = file.read_text()
    assert file.stat().st_mode & 0o777 == 0o600
    private = serialization.load_pem_private_key(pem.encode(), None)
    assert list(public_keys(made.stdout).values()) == [private.public_key()]
    assert "/.well-known/http-message-signatures-directory" in made.stderr
    assert pem.splitlines()[1] not in made.output

    file.chmod(0o644)
    again = key_command(file)
    assert (again.stdout, file.read_text(), file.stat().st_mode & 0o777) == (made.stdout, pem, 0o644)
    assert "chmod 600" in again.stderr and "Made" not in again.stderr
    with pytest.raises(UsageError, match="File exists"):
        make_key(str(file))
    assert file.read_text() == pem


def test_each_key_signs_the_directory_for_its_site(tmp_path):
    old, new = tmp_path / "old.pem", tmp_path / "new.pem"
    done = key_command(old, new, new, "--signature-agent", "Bot.Example.org:443/")
    headers = {name.lower(): value for name, value in re.findall(r"^  ([\w-]+): (.*)", done.stderr, re.MULTILINE)}
    assert headers["content-type"] == "application/http-message-signatures-directory+json"
    assert headers["content-digest"] == f"sha-256=:{b64encode(sha256(done.stdout_bytes).digest()).decode()}:"
    signatures = verify(done.stdout, headers, {"@authority": "bot.example.org"})
    assert [each["keyid"] for each in signatures] == [read_key(old).id, read_key(new).id]
    for each in signatures:
        assert (each["components"], each["tag"]) == (
            '"@authority";req "content-digest"',
            "http-message-signatures-directory",
        )
        assert each["created"] <= time.time() < each["expires"] - 300 * 86400
    with pytest.raises(InvalidSignature):
        verify(done.stdout, headers, {"@authority": "copy.example.org"})
    profile = tmp_path / "profile.toml"
    profile.write_text(done.stderr.partition("profile:")[2])
    assert load_profile(profile, None).signing_key == str(new)


def test_a_wrong_argument_makes_no_file(tmp_path):
    notes, new = tmp_path / "notes.txt", tmp_path / "new.pem"
    notes.write_text("Not a key")
    (tmp_path / "link.pem").symlink_to(new)
    for words in [new, notes], [new, "--signature-agent", "http://a.org"], [new / "a.pem"], [tmp_path / "link.pem"]:
        with pytest.raises(UsageError):
            key_command(*words)
    assert (new.exists(), notes.read_text()) == (False, "Not a key")


SAVED = {
    "bom and crlf": PEM.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": PEM.encode("utf-16"),
    "indented": PEM.replace("\n", " \n\n    ").encode(),
    "one line": PEM.replace("\n", " ").encode(),
    "escaped": PEM.replace("\n", "\\n").encode(),
    "with a note and the public key": f"Clé de 2026\n{PUBLIC}{PEM.strip()}".encode("latin-1"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_key_is_read_however_it_was_saved(tmp_path, how):
    (tmp_path / "key").write_bytes(SAVED[how])
    assert read_key(tmp_path / "key").sign(b"text") == KEY.sign(b"text")


WRONG = {
    "is empty": "\n",
    "only a public key": PUBLIC,
    "has a passphrase": written(KEY, passphrase=b"word"),
    "an SSH key": written(KEY, PrivateFormat.OpenSSH),
    "not Ed25519": written(OTHER_CURVE),
    "is not Ed25519": written(OTHER_CURVE, PrivateFormat.TraditionalOpenSSL),
    "cut short": PEM[:-30],
    "damaged": PEM.replace(SECRET, SECRET[:-4]),
    "2 keys": PEM + written(OTHER_CURVE),
    "holds JSON": '{"keys": [{"kty": "OKP"}]}',
    "has no line": SECRET,
    "larger than": PEM + "#" * 70_000,
}


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_key_file_is_explained_and_never_quoted(tmp_path, cause):
    (tmp_path / "key").write_text(WRONG[cause])
    with pytest.raises(UsageError, match=cause) as error:
        read_key(tmp_path / "key")
    assert SECRET[24:40] not in str(error.value)


BOTH = {"signing_key": "bot.pem", "signature_agent": "https://a.org"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"signing_key": "bot.pem"}, "Add signature_agent"),
        ({"signature_agent": "https://a.org"}, "needs a key"),
        *((BOTH | {"signing_key": text}, "not the key itself") for text in (PEM, PEM.encode(), SECRET)),
        *(
            (BOTH | {"signature_agent": text}, "https address")
            for text in ("http://a.org", "bot@a.org", f"https://a:{SECRET}@a.org", 'a.org/?"', "", 1, SECRET)
        ),
        (BOTH | {"hosts": {"b.org": {"headers": {"SIGNATURE": "x"}}}}, "would replace"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_settings_are_explained_and_never_quoted(settings, cause):
    with pytest.raises(UsageError, match=cause) as error:
        load_profile(settings, None)
    assert SECRET[24:40] not in str(error.value)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "crawler.config.key_file")
    monkeypatch.setitem(sys.modules, "cryptography.exceptions", None)
    with pytest.raises(UsageError, match=re.escape("polite-crawler[sign]")):
        key_command(tmp_path / "bot.pem")
