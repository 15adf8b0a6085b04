"""Reading the log of ``caffe train``, as BVLC's and NVIDIA's forks write it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_NUMBER = r"(-?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf))"
_LOSS = re.compile(rf"Iteration (\d+)(?: \([^)]*\))?, (?:[\d./]+ ?ep, )?loss = {_NUMBER}")
_TESTING = re.compile(r"Iteration (\d+), Testing net")
_TEST_OUTPUT = re.compile(rf"Test net output #\d+: (\S+) = {_NUMBER}")


@dataclass(frozen=True)
class Reading:
    iteration: int
    name: str  # "loss" in training; "test loss" or "test accuracy"
    value: float


def readings(lines: Iterable[str]) -> Iterator[Reading]:
    """Losses and test scores, in the log's order.

    The test before any training is left out: NVIDIA's 0.16 and 0.17 run it on one batch only.
    """
    tested_at = 0
    for line in lines:
        if match := _LOSS.search(line):
            yield Reading(int(match[1]), "loss", float(match[2]))
        elif match := _TESTING.search(line):
            tested_at = int(match[1])
        elif (match := _TEST_OUTPUT.search(line)) and tested_at:
            yield Reading(tested_at, f"test {match[1]}", float(match[2]))


def failure(lines: list[str]) -> str:
    """Why a solver stopped: glog's fatal line if there is one, else the last line."""
    fatal = [line for line in lines if re.match(r"F\d{4}", line)]
    return (fatal or lines or ["no output"])[-1].split("] ", 1)[-1].strip()
