"""Checks that each folder of src/ includes only those that src/CMakeLists.txt lets it use, that it keeps to its own
namespace, and that the pure ones do no I/O."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Their names are used everywhere, so their namespaces are inline.
VOCABULARY = {"base", "document", "model", "api"}
PURE = (
    "model/",
    "engine/",
    "manifest/",
    "workloads/",
    "scheme/",
    "checks/",
    "pipelines/compiled/",
    "alarms/",
    "report/",
)
IMPURE = re.compile(r"#include <(unistd\.h|fstream|iostream|filesystem|thread|random|unordered_\w+|sys/.*)>")


def read_edges(source: Path) -> dict[str, set[str]]:
    calls = re.findall(r"^berth_folder\(([^)]*)\)", (source / "CMakeLists.txt").read_text(), re.MULTILINE)
    folders = [call.partition("LINKS")[0].replace("USES", "").split() for call in calls]
    return {words[0]: set(words) for words in folders}


def find_cycles(edges: dict[str, set[str]]) -> Iterator[str]:
    earlier: set[str] = set()
    for folder, uses in edges.items():
        earlier.add(folder)
        for later in sorted(uses - earlier):
            yield f"src/CMakeLists.txt: {folder} may use only the folders above it, and not {later}"


def find_faults(source: Path, edges: dict[str, set[str]]) -> Iterator[str]:
    for path in sorted([*source.rglob("*.h"), *source.rglob("*.cc")]):
        name, text = str(path.relative_to(source)), path.read_text()
        folder = name.partition("/")[0]
        if folder not in edges:
            yield f"{path}: src/CMakeLists.txt does not list {folder}"
            continue
        namespace = f"berth::inline {folder}" if folder in VOCABULARY else f"berth::{folder}"
        if "namespace berth" in text and f"namespace {namespace}" not in text:
            yield f"{path}: its namespace must be {namespace}"
        for number, line in enumerate(text.splitlines(), 1):
            if (included := re.match(r'#include "(\w+)/', line)) and included[1] not in edges[folder]:
                yield f"{path}:{number}: {folder} may not include {included[1]}"
            if name.startswith(PURE) and IMPURE.match(line) and name != "engine/lookup.h":
                yield f"{path}:{number}: {folder} is pure, and may not use this header"


if __name__ == "__main__":
    root = Path(sys.argv[1])
    sys.exit("\n".join([*find_cycles(read_edges(root)), *find_faults(root, read_edges(root))]) or 0)
