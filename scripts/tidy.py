"""Runs clang-tidy on every file of the build. A file is left out if it passed before with the same content.

The content is that of the file, of the project's headers that it includes, of its flags and of the configuration.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-19"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "berth", "tidy")


@cache
def included_by(path: Path) -> frozenset[Path]:
    """The file and the project's headers that it reaches."""
    found = {path}
    for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
        for folder in (ROOT / "src", ROOT / "tests"):
            if (folder / name).exists():
                found |= included_by(folder / name)
    return frozenset(found)


def fingerprint(path: Path, command: str, version: bytes) -> str:
    digest = hashlib.sha256(version + command.replace(str(ROOT), "").encode())
    settings = [folder / ".clang-tidy" for folder in path.parents if folder.is_relative_to(ROOT)]
    for part in sorted(included_by(path)) + [setting for setting in settings if setting.exists()]:
        digest.update(part.read_bytes())
    return digest.hexdigest()


def passes(path: Path, mark: Path) -> bool:
    if not mark.exists():
        # The flags are g++'s, and libstdc++ 12 uses its own deprecated functions.
        lenient = ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-deprecated-declarations"]
        command = [TIDY, "--quiet", "-p", str(ROOT / "build"), *lenient, str(path)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            print(done.stdout or done.stderr, flush=True)
            return False
    mark.touch()
    return True


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([TIDY, "--version"]).split(b"Host CPU")[0]
    entries = json.loads((ROOT / "build/compile_commands.json").read_text())
    marks = {Path(e["file"]): PASSED / fingerprint(Path(e["file"]), e["command"], version) for e in entries}
    print(f"clang-tidy: {sum(not mark.exists() for mark in marks.values())} of {len(marks)} files to check", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, marks.keys(), marks.values()))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
