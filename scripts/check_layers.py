"""Checks that each folder of src/ includes only the folders before it, and that the pure ones do no I/O."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = "base document model engine manifest report store history node control simulation server client cli".split()
ONLY = {"engine": {"model", "engine"}}
PURE = {"model", "engine", "manifest", "report"}
IMPURE = re.compile(r"<(unistd\.h|fstream|iostream|filesystem|thread|random|unordered_\w+|sys/.*)>")


def faults(source: Path) -> Iterator[str]:
    for path in sorted([*source.rglob("*.h"), *source.rglob("*.cc")]):
        layer = path.relative_to(source).parts[0]
        if layer not in LAYERS:
            yield f"{path}: {layer} is no layer; add it to LAYERS"
            continue
        allowed = ONLY.get(layer, set(LAYERS[: LAYERS.index(layer) + 1]))
        for number, line in enumerate(path.read_text().splitlines(), 1):
            included = re.match(r'#include "(\w+)/', line)
            if included and included[1] not in allowed:
                yield f"{path}:{number}: {layer} may not include {included[1]}"
            if layer in PURE and line.startswith("#include") and IMPURE.search(line) and path.name != "lookup.h":
                yield f"{path}:{number}: {layer} is pure, and may not use this header"


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1])))
    sys.exit("\n".join(found) or 0)
