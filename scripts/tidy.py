"""Runs clang-tidy on each translation unit of the build. One is left out if it passed before with the same content.

The content is that of the project's files that it includes, of its flags and of the configuration.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-19"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "berth", "tidy")
# The flags are g++'s, and libstdc++ 12 uses its own deprecated functions.
LENIENT = ["-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]


@dataclass
class Unit:
    path: Path
    flags: list[str]
    mark: Path


@cache
def included_by(path: Path) -> frozenset[Path]:
    """The file and the project's files that it reaches."""
    found = {path}
    for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
        for folder in (ROOT / "src", ROOT / "tests"):
            if (folder / name).exists():
                found |= included_by(folder / name)
    return frozenset(found)


def fingerprint(path: Path, command: str, version: bytes) -> str:
    texts = [command, *(part.read_text() for part in [*sorted(included_by(path)), ROOT / ".clang-tidy"])]
    return hashlib.sha256(version + "".join(texts).replace(str(ROOT), "").encode()).hexdigest()


def passes(unit: Unit) -> bool:
    command = [TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", str(unit.path), "--", *unit.flags, *LENIENT]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        unit.mark.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([TIDY, "--version"]).split(b"Host CPU")[0]
    units = []
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        path, command = Path(entry["file"]), entry["command"]
        flags = shlex.split(command.partition(" -o ")[0])[1:]
        units.append(Unit(path, flags, PASSED / fingerprint(path, command, version)))
    due = [unit for unit in units if not unit.mark.exists()]
    print(f"clang-tidy: {len(due)} of {len(units)} translation units to check", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, due))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
