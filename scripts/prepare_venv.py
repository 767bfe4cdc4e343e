"""Makes .venv and installs the project into it, unless that has been done for this pyproject.toml."""

import compileall
import fcntl
import hashlib
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PIP = [str(VENV / "bin/python"), "-m", "pip", "--disable-pip-version-check"]
# Holds what was installed. It is empty while an install runs, so an interrupted one is noticed.
STAMP = VENV / "installed.txt"


def has_pip() -> bool:
    return Path(PIP[0]).exists() and subprocess.run([*PIP, "--version"], capture_output=True).returncode == 0


def create() -> None:
    try:
        venv.create(VENV, clear=True, symlinks=True, with_pip=True)
    except subprocess.CalledProcessError:
        sys.exit(f"Cannot put pip into {VENV}. On Debian or Ubuntu, install python3-venv and try again.")


def prepare(extra: str) -> None:
    with (ROOT / "pyproject.toml").open("rb") as project:
        fcntl.flock(project, fcntl.LOCK_EX)  # two scripts may start at once
        wanted = hashlib.sha256(bytes(ROOT) + project.read()).hexdigest()
        stamp = STAMP.read_text().split() if STAMP.exists() else None
        extras = set(stamp[1:]) if stamp and stamp[0] == wanted else set()
        if stamp and stamp[0] == wanted and extra in {"", *extras} and Path(PIP[0]).exists():
            return
        print(f"Installing into {VENV} ...", flush=True)
        if not has_pip():
            create()
        STAMP.write_text("")
        # pip would take a half-written package for a whole one.
        repair = ["--ignore-installed"] if stamp == [] else []
        command = [*PIP, "install", "--quiet", *repair, "--editable", f".[{extra}]" if extra else "."]
        if subprocess.run(command, cwd=ROOT, pass_fds=[project.fileno()]).returncode != 0:
            sys.exit("The install failed; pip says why above. Put that right and try again.")
        compileall.compile_dir(ROOT / "crawler", quiet=2)  # as pip does, except for an editable install
        STAMP.write_text(" ".join([wanted, *extras, extra]) + "\n")


if __name__ == "__main__":
    try:
        prepare(sys.argv[1] if len(sys.argv) > 1 else "")
    except OSError as error:
        sys.exit(f"Cannot set up {VENV}: {error.strerror}. The checkout must be writable, with free space.")
    except KeyboardInterrupt:
        sys.exit(130)
