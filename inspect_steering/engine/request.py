"""One prompt for the engine to continue, and what to measure on the way."""

from dataclasses import dataclass, field
from functools import cached_property

from inspect_steering.engine.rows import Edit
from inspect_steering.engine.sampling import Decoding
from inspect_steering.formats.protocol import Readouts


@dataclass(frozen=True, eq=False)
class Request:
    """A tokenised prompt with its edits.

    Attributes:
        readouts: What to measure. If `features` is asked for, it is a block's number by now.
        continuation_tokens: The tokens of each text in `readouts.continuations`.
        lead: Tokens that those may start with and that are taken as given, such as empty reasoning.
        in_reasoning: The prompt ends inside the reply's reasoning.
        reads_last_token: A reply that a limit ends takes one more step, so that its edits meet its last token too.
    """

    prompt: list[int]
    edits: tuple[Edit, ...] = ()
    decoding: Decoding = field(default_factory=Decoding)
    readouts: Readouts = field(default_factory=Readouts)
    continuation_tokens: tuple[tuple[int, ...], ...] = ()
    lead: tuple[int, ...] = ()
    in_reasoning: bool = False
    reads_last_token: bool = False

    @cached_property
    def edits_reasoning(self) -> bool:
        return any(edit.tokens.reasoning for edit in self.edits)

    @property
    def has_readouts(self) -> bool:
        """Whether the first forward pass must give readings."""
        return (
            bool(self.continuation_tokens or self.readouts.divergence) or self.readouts.features is not None
        )

    @property
    def needs_more_rows(self) -> bool:
        """Whether its readouts take more than the next token's logits. One-token continuations do not."""
        return self.logit_rows > 1 or self.readouts.features is not None

    @property
    def logit_rows(self) -> int:
        """How many rows of logits the first forward pass must give it."""
        prefixes = {tokens[:end] for tokens in self.continuation_tokens for end in range(1, len(tokens))}
        return 1 + self.readouts.divergence + len(prefixes)
