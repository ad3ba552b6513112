"""Checks what each source can see by way of its includes, and prints one line for each fault.

Every #include is followed, whatever #if it is under, so the answer holds for every platform.
"""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

MAX_FOLDER_FILES = 25

# A struct, the folder whose sources may see its members, and how many of them may.
WALLS = [
    ("oklo_loop", "reactor", 10),
    ("oklo_stream", "net/stream", 8),
    ("oklo_http_server", "http/server", MAX_FOLDER_FILES),
    ("oklo_http_exchange", "http/server", MAX_FOLDER_FILES),
    ("oklo_http_client", "http/client", MAX_FOLDER_FILES),
    ("oklo_http_fetch", "http/client", MAX_FOLDER_FILES),
]

LAYERS = ("reactor", "net", "http")
PROGRAMS = ("http/programs", "docs/examples", "docs/tutorial", "bench/httpbench")

INCLUDE = re.compile(r'^\s*#\s*include\s*(?:"(.+?)"|<oklo/(.+?)>)', re.MULTILINE)


def find(folders: tuple[str, ...], pattern: str) -> set[Path]:
    return {path for folder in folders for path in Path(folder).rglob(pattern)}


@cache
def includes(path: Path) -> set[Path]:
    named = (Path(os.path.normpath(path.parent / near if near else rooted))
             for near, rooted in INCLUDE.findall(path.read_text()))
    return {header for header in named if header.exists()}  # The others are generated.


def seen_by(source: Path) -> set[Path]:
    seen, new = set[Path](), {source}
    while new:
        seen |= new
        new = {header for path in new for header in includes(path)} - seen
    return seen


def check_wall(struct: str, folder: str, limit: int) -> Iterator[str]:
    library = find(LAYERS, "*.[ch]") - find(PROGRAMS, "*")
    definition = re.compile(rf"\bstruct {struct} {{")
    homes = {path for path in library if definition.search(path.read_text())}
    viewers = sorted(path for path in library if path.suffix == ".c" and seen_by(path) & homes)
    if not 0 < len(viewers) <= limit:
        yield f"{len(viewers)} sources see struct {struct}; from 1 to {limit} should"
    for source in viewers:
        if not source.is_relative_to(folder):
            yield f"{source}: sees struct {struct}, which is for {folder}/ alone"


def find_faults() -> Iterator[str]:
    for wall in WALLS:
        yield from check_wall(*wall)
    for source in sorted(find(PROGRAMS, "*.c")):
        for header in sorted(seen_by(source) & find(LAYERS, "*_private.h")):
            yield f"{source}: a program sees {header}"
    files = find((*LAYERS, "tests", "bench", "docs"), "*.[ch]")
    for folder, count in sorted(Counter(path.parent for path in files).items()):
        if count > MAX_FOLDER_FILES:
            yield f"{folder}/: {count} sources and headers, and the limit is {MAX_FOLDER_FILES}"


if __name__ == "__main__":
    sys.exit("\n".join(find_faults()) or None)
