"""The errors that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class RadiomorphError(Exception):
    """Something that the user can put right. The message gives the cause and the remedy."""


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise RadiomorphError(f"give a seed from 0 to {2**31 - 1}.")


@contextmanager
def blaming(culprit: object) -> Iterator[None]:
    """Put the name of a file in front of any user-facing or system error raised inside."""
    try:
        yield
    except RadiomorphError as error:
        raise RadiomorphError(f"{culprit}: {error}") from error
    except OSError as error:
        cause = error.strerror or error
        raise RadiomorphError(f"{culprit}: {cause}. Check the path and the disk.") from error


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside into advice to install one of the package's extras."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise RadiomorphError(
            f"this needs {error.name}, which is optional. "
            f"Install radiomorph again with the extra {extra}: add [{extra}] after the folder or "
            f'the wheel that you gave to pip, as in pip install ".[{extra}]"'
        ) from error
