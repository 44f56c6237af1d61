"""Rows laid out as a tree of tokens, so that whatever rows have in common is computed once."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from inspect_steering.engine.rows import Row

# Tokens attend in tiles of this many. Neighbours share most ancestors, so a tile fetches those once.
TILE = 16

# From a token's parent node, its position and the token itself to a key. Tokens with equal keys share a node.
NodeKey = Callable[[int, int, int], Hashable]


@dataclass
class Growth:
    """The nodes that one step adds. `first` is the first one's number; the rest have an entry per node."""

    first: int
    tokens: list[int]
    positions: np.ndarray
    lanes: np.ndarray


@dataclass
class Tiles:
    """What each new node attends to. Node `i` is query `i % size` of tile `i // size`.

    Attributes:
        keys: [tiles, k] node numbers.
        distance: [tiles, size, k] how far back each key is, or -1 if it is no ancestor of the query.
    """

    keys: np.ndarray
    distance: np.ndarray


class TokenTree:
    """A trie of rows. They share nodes while their tokens are equal, and with `edited` their edits too."""

    def __init__(self, rows: Sequence[Row], edited: bool) -> None:
        self.size = 0
        self._edited = edited
        self._lane = {row: lane for lane, row in enumerate(rows)}
        self._paths = np.full((len(rows), 0), -1, np.int32)
        self._positions = np.empty(0, np.int32)

    def node(self, row: Row, position: int) -> int:
        return self._paths.item(self._lane[row], position)

    def nodes(self, lanes: np.ndarray, positions: np.ndarray) -> np.ndarray:
        return self._paths[lanes, positions]

    def node_key(self, row: Row, begin: int, end: int) -> NodeKey:
        """The keys of a row's tokens from `begin` up to `end`."""
        runs = (run for edit in row.edits * self._edited for run in row.positions(edit, begin, end))
        edited = set().union(*set(runs))
        return lambda parent, position, token: (parent, token, row.edits if position in edited else None)

    def grow(self, spans: Sequence[tuple[Row, int, int]]) -> Growth:
        """Add each row's tokens from one position up to another."""
        if (lacking := max(end for _, _, end in spans) - self._paths.shape[1]) > 0:
            self._paths = np.pad(self._paths, ((0, 0), (0, lacking + 32)), constant_values=-1)
        added: dict[Hashable, int] = {}
        tokens: list[int] = []
        positions, lanes = [], []
        path: list[int] = []
        cells: list[int] = []
        width = self._paths.shape[1]
        for row, begin, end in spans:
            lane = self._lane[row]
            node = self._paths.item(lane, begin - 1) if begin else -1
            key = self.node_key(row, begin, end)
            for position, token in enumerate(row.tokens[begin:end], begin):
                node = added.setdefault(key(node, position, token), self.size + len(tokens))
                if len(added) > len(tokens):
                    tokens.append(token)
                    positions.append(position)
                    lanes.append(lane)
                path.append(node)
            cells += range(lane * width + begin, lane * width + end)
        self._paths.put(cells, path)
        growth = Growth(self.size, tokens, np.array(positions, np.int32), np.array(lanes))
        self.size += len(tokens)
        self._positions = np.concatenate([self._positions, growth.positions])
        return growth

    def tiles(self, growth: Growth) -> Tiles:
        count = len(growth.tokens)
        depth = int(growth.positions.max()) + 1
        # Long runs of one row's tokens have the same ancestors, so they can share larger tiles.
        run = count // len(np.unique(growth.lanes))
        size = min(count, max(TILE, run // 2))
        queries = np.minimum(np.arange(-(-count // size) * size), count - 1).reshape(-1, size)
        lanes, positions = growth.lanes[queries], growth.positions[queries]

        ancestors = np.where(np.arange(depth) <= positions[..., None], self._paths[lanes, :depth], -1)
        ancestors = np.sort(ancestors.reshape(len(queries), -1), axis=1)
        is_new = np.diff(ancestors, axis=1, prepend=-1) > 0
        counts = is_new.sum(axis=1)
        # GPU attention kernels want a multiple of 8 keys.
        used = np.arange(-(-counts.max() // 8) * 8) < counts[:, None]
        keys = np.zeros(used.shape, np.int64)
        keys[used] = ancestors[is_new]

        key_positions = self._positions[keys][:, None, :]
        on_path = (
            self._paths.take(lanes[..., None] * self._paths.shape[1] + key_positions) == keys[:, None, :]
        )
        distance = positions[..., None] - key_positions
        return Tiles(keys, np.where(on_path & used[:, None, :] & (distance >= 0), distance, -1))
