"""Finding the cached row that shares the longest prefix with a new one, in both tokens and edits."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np

from inspect_steering.engine.rows import Row
from inspect_steering.files.paths import digest

_POSITION = np.dtype([("token", "u4"), ("edits", "u8")])
_ODD = np.uint64(0x9E3779B97F4A7C15)

Entry = TypeVar("Entry")


def _named_edits(row: Row) -> dict[str, int]:
    """Map a hash of each edit to its index. Edits with the same effect are told apart by their order."""
    counts: Counter[str] = Counter()
    names = {}
    for number, edit in enumerate(row.edits):
        counts[edit.effect] += 1
        names[digest(edit.effect, counts[edit.effect])] = number
    return names


def prefix_key(row: Row) -> bytes:
    """A row's tokens and edits as bytes. Rows can share their cache as far as these are equal."""
    key = np.zeros(len(row.tokens), _POSITION)
    key["token"] = row.tokens
    for name, number in _named_edits(row).items():
        for run in row.positions(row.edits[number], 0, len(key)):
            marks = key["edits"][run.start : run.stop]
            marks[:] = marks * _ODD + np.uint64(int(name, 16))
    return key.tobytes()


def inherit_measures(row: Row, donor: Row, length: int) -> None:
    """Copy the measures of the edits on the first `length` tokens, which `row` reuses from `donor`."""
    theirs = _named_edits(donor)
    for name, number in _named_edits(row).items():
        if row.positions(row.edits[number], 0, length):
            row.measures()[:length, number] = donor.measures()[:length, theirs[name]]


class PrefixIndex(Generic[Entry]):
    """Finds the entry whose key shares the longest prefix. Keys are sorted, so it is a neighbour."""

    def __init__(self) -> None:
        self._keys: list[bytes] = []
        self._entries: list[Entry] = []

    def add(self, key: bytes, entry: Entry) -> None:
        at = bisect_left(self._keys, key)
        self._keys.insert(at, key)
        self._entries.insert(at, entry)

    def remove(self, key: bytes, entry: Entry) -> None:
        at = self._entries.index(entry, bisect_left(self._keys, key))
        del self._keys[at], self._entries[at]

    def neighbours(self, key: bytes) -> Iterator[tuple[Entry, int]]:
        """Up to two entries, each with the number of tokens that it shares with `key`."""
        at = bisect_left(self._keys, key)
        for index in range(max(0, at - 1), min(at + 1, len(self._keys))):
            size = min(len(key), len(self._keys[index]))
            ours, theirs = (np.frombuffer(each, np.uint8, size) for each in (key, self._keys[index]))
            differs = np.flatnonzero(ours != theirs)
            yield self._entries[index], int(differs[0] if len(differs) else size) // _POSITION.itemsize
