"""An approximation that makes it cheap to train many concepts on one prompt. Evaluation never uses it.

The fixed wording of an answer ("I detect an injected thought about") is computed once for all the examples on
a prompt, with the first example's injection. Each example's own tokens after it still attend to its own
injected token.
"""

from collections.abc import Hashable
from dataclasses import dataclass

from inspect_steering.engine.rows import Row
from inspect_steering.engine.tree import NodeKey, TokenTree


@dataclass(eq=False)
class PooledRow(Row):
    """At the positions in `pooled`, rows with equal tokens use the first such row's states, unless edited there."""

    pooled: range = range(0)


class PoolingTree(TokenTree):
    def node_key(self, row: Row, begin: int, end: int) -> NodeKey:
        exact = super().node_key(row, begin, end)
        if not isinstance(row, PooledRow) or not row.pooled:
            return exact
        edited = {at for edit in row.edits for run in row.positions(edit, begin, end) for at in run}

        def key(parent: int, position: int, token: int) -> Hashable:
            if position < row.pooled.start:
                return exact(parent, position, token)
            # After the pooled tokens, rows have one parent node but different injections, so each needs its own.
            is_pooled = position in row.pooled and position not in edited
            return (tuple(row.tokens[: position + 1]),) if is_pooled else (row, position)

        return key
