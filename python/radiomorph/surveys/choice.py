"""Choosing among the entries of one galaxy, where tiles or mosaics overlap.

Entries are rivals if they share a row or a piece. A chain of rivals is a contest, and one job's
entries in it are that job's account of that part of the sky. The best account is taken whole.
"""

from dataclasses import dataclass

import numpy as np

from radiomorph.core import statuses
from radiomorph.galaxies.footprints import same_pieces
from radiomorph.galaxies.groups import connected
from radiomorph.read.catalogue import Catalogue
from radiomorph.surveys.entries import Entries

# Both ours.
WHOLE_SHARE = 0.5  # an account that is smaller than this share of a cut one is not whole either
SECOND_LOOK_ODDS = 1.3  # more than the chance difference between two tiles' accounts
UNCLASSIFIED = statuses.STATUSES.index(statuses.UNCLASSIFIED[0])
_NO_SOURCE = statuses.STATUSES.index(statuses.NO_SOURCE)


@dataclass(frozen=True)
class Choice:
    row_entries: np.ndarray  # each row's entry, or −1 if no job had it
    sources: np.ndarray  # with no catalogue: which of the pieces that were found are the rows
    orphaned: np.ndarray  # entries that lost, though no chosen one has all their pieces


def choose_for_rows(entries: Entries, catalogue: Catalogue, tile_jobs: int) -> Choice:
    """Rows that a chosen galaxy joins get the same entry, and so do those of a given group.

    Within this function an entry goes by its rank, so the least is the best.
    """
    summaries, (rows, linked) = entries.summaries, entries.links.T
    count, none = len(catalogue.table), len(summaries)
    is_galaxy = (summaries["status"] < UNCLASSIFIED)[linked]
    is_contested = is_galaxy & (np.bincount(rows[is_galaxy], minlength=count) > 1)[rows]
    shared_rows = np.unique(rows[is_contested], return_inverse=True)[1]
    claimants = linked[is_contested]
    firsts = _least(shared_rows, claimants, len(claimants), none)[shared_rows]
    order = _best_first(summaries, np.c_[firsts, claimants], tile_jobs)
    ranks, status = order.argsort(), np.append(summaries["status"][order], _NO_SOURCE + 1)

    winners = _winners(shared_rows, ranks[claimants], none)
    is_beaten = winners[ranks] != ranks
    best = _least(rows, np.where(is_beaten, none, ranks)[linked], count, none)

    # A row that only a beaten galaxy holds goes to the winner, unless a second look let it go.
    left_rows, losers = entries.links[is_beaten[linked]].T
    is_let_go = summaries["is_seen_again"][losers] & (status[best[left_rows]] == _NO_SOURCE)
    follows = (status[best[left_rows]] >= UNCLASSIFIED) & ~is_let_go
    np.minimum.at(best, left_rows[follows], winners[ranks[losers[follows]]])

    if (groups := catalogue.groups) is not None:
        of_group = _least(groups, best, groups.max(initial=0) + 1, none)
        best = np.where((status <= _NO_SOURCE)[best], of_group[groups], best)
    return Choice(np.append(order, -1)[best], np.empty(0, int), np.empty(0, int))


def choose_among_found(entries: Entries, tile_jobs: int) -> Choice:
    """The rows are the pieces of the chosen entries."""
    owners, count = entries.sources["entry"], len(entries.summaries)
    matches = same_pieces(entries.sources["footprint"], entries.source_jobs)
    matches = matches[(owners[matches] >= 0).all(axis=1)]
    rivals = owners[matches]
    ranks = _best_first(entries.summaries, rivals, tile_jobs).argsort()
    shared = np.arange(len(rivals)).repeat(2)  # each match is a row that both its entries claim
    is_chosen = _winners(shared, ranks[rivals].ravel(), count)[ranks] == ranks
    is_row = np.append(is_chosen, False)[owners]
    is_covered = is_row | (owners < 0)
    is_covered[matches[is_row[matches].any(axis=1)]] = True
    orphaned = np.flatnonzero(np.bincount(owners[~is_covered], minlength=count))
    return Choice(owners[is_row], np.flatnonzero(is_row), orphaned)


def _best_first(summaries: np.ndarray, rivals: np.ndarray, tile_jobs: int) -> np.ndarray:
    """The entries in order. A whole account beats a cut one, and then the higher merit wins.

    An entry that a second look has replaced serves only where no other does.

    merit = (the beams that an account lights) / (the beam's width). The first factor rises with
    both depth and sharpness, and is lower for an image that shows only a part of the galaxy.
    """
    contests = connected(rivals, len(summaries))
    jobs = summaries["job"].astype(int)
    accounts = np.unique(contests * (jobs.max(initial=0) + 1) + jobs, return_inverse=True)[1]
    merits = np.bincount(accounts, summaries["area"] / summaries["beam"])[accounts]
    is_first_look = jobs < tile_jobs
    merits = merits * np.where(is_first_look, 1, SECOND_LOOK_ODDS)

    sizes = np.nan_to_num(summaries["size"])
    account_sizes = -_least(accounts, -sizes, len(sizes), 0)[accounts]
    cut_sizes = -_least(contests, -sizes * summaries["is_cut"], len(sizes), 0)[contests]
    cut_share = np.bincount(accounts, summaries["area"] * summaries["is_cut"])[accounts]
    is_cut = cut_share > np.bincount(accounts, summaries["area"])[accounts] / 2
    is_partial = is_cut | (is_first_look & (account_sizes < WHOLE_SHARE * cut_sizes))
    doubt = np.where(summaries["is_seen_again"], 2, is_partial)
    trouble = np.where(summaries["status"] < UNCLASSIFIED, doubt, summaries["status"])
    return np.lexsort((-merits, trouble))


def _winners(rows: np.ndarray, ranks: np.ndarray, count: int) -> np.ndarray:
    """For each of ``count`` ranks, itself if it is chosen, or else the chosen one that beat it.

    Each of ``ranks`` claims one of ``rows``. One that is best in all its rows takes them.
    """
    winners, row_count = np.arange(count), len(rows)
    while len(rows):
        best = _least(rows, ranks, row_count, count)[rows]
        is_safe = np.ones(count, bool)
        is_safe[ranks[ranks != best]] = False
        is_taken = is_safe[best]
        np.minimum.at(winners, ranks[is_taken], best[is_taken])
        is_open = ~is_taken & (winners[ranks] == ranks)
        rows, ranks = rows[is_open], ranks[is_open]
    return winners


def _least(owners: np.ndarray, values: np.ndarray, count: int, start: float) -> np.ndarray:
    """For each of ``count`` owners, the least of its values and ``start``."""
    least = np.full(count, start, values.dtype)
    np.minimum.at(least, owners, values)
    return least
