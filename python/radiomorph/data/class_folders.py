"""Which folder on a file's path names its class."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath

from radiomorph.core.errors import RadiomorphError
from radiomorph.core.labels import class_named

Naming = Callable[[str], str | None]  # from a folder's name to a class
_PORTION = re.compile(r"(?i)train(ing)?|test(ing)?|val(id(ation)?)?|all|.*\d")  # of the data


def in_class_folders(
    names: Sequence[PurePath], named: Naming, is_any_name: bool
) -> Iterator[tuple[PurePath, str]]:
    """Each file with its class. One that is in no folder is passed over."""
    inside = [name for name in names if name.parent.parts]
    level = _class_level([name.parent.parts for name in inside]) if is_any_name and inside else None
    for name in inside:
        folders = name.parent.parts
        others = folders[::-1] if level is None else folders[level : level + 1] or folders[-1:]
        labels = (*map(class_named, folders[::-1]), *map(named, others))
        if not (label := next(filter(None, labels), None)):
            raise RadiomorphError(
                f"{name} is in no class's folder. Move it, or name its folder "
                "FRI, FRII, Bent-tail or Compact."
            )
        yield name, label


def _class_level(paths: Sequence[tuple[str, ...]]) -> int:
    """The depth of the class folders, which may hold batches or lie in them."""
    depth = max(map(len, paths))
    levels = {n: {path[n] for path in paths if len(path) > n} for n in range(depth)}
    worded = [n for n, names in levels.items() if not all(map(_PORTION.fullmatch, names))]
    tests = (
        [n for n, names in levels.items() if any(map(class_named, names))],
        [n for n in worded if len(levels[n]) > 1],
        worded[-1:] if len(worded) == depth else [],
        [n for n, names in levels.items() if len(names) > 1 and not worded],
        worded[-1:] or [0],
    )
    first, *deeper = next(filter(None, tests))
    for other in deeper:
        pairs = {(path[first], path[other]) for path in paths if len(path) > other}
        if len(pairs) > len(levels[other]):  # a name recurs, so either level could be the classes
            example = "/".join(min(pairs))
            raise RadiomorphError(
                f"has folders such as {example}, and either could name the class. "
                "Use one level of folders, or a CSV with the columns file and label."
            )
    return first
