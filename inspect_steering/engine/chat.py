"""Turning a conversation into tokens. Vectors, training and trials all come through here."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest

Message = dict[str, Any]

PLAIN_TEMPLATE = (
    "{% for message in messages %}{{ message.role | capitalize }}: {{ message.content }}\n\n{% endfor %}"
    "{% if add_generation_prompt %}Assistant:{% endif %}"
)
# A noncharacter that fences off text which only looks like a control token.
_FENCE = "\ufdd0"


@dataclass(frozen=True)
class Prompt:
    """Tokens ready for a reply, and notes for the log on how the conversation had to be changed."""

    tokens: list[int]
    notes: tuple[str, ...] = ()


def user_turn(text: str) -> list[Message]:
    return [{"role": "user", "content": text}]


class Chat:
    """A tokenizer with its chat template. A model that has none gets `User: ... Assistant:`."""

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        end_tokens: Sequence[int] = (),
        template: str | None = None,
        enable_thinking: bool | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        self.is_plain = template is None and tokenizer.chat_template is None
        self._template = PLAIN_TEMPLATE if self.is_plain else template
        self._options: dict[str, Any] = (
            {} if enable_thinking is None else {"enable_thinking": enable_thinking}
        )
        # A template writes its own start token; without one, the tokenizer decides.
        bos = tokenizer.bos_token_id
        self._start = [bos] if self.is_plain and tokenizer.encode("a")[0] == bos else []
        added = tokenizer.added_tokens_decoder
        self._control_ids = {number for number, token in added.items() if token.special}
        controls = sorted((added[number].content for number in self._control_ids), key=len, reverse=True)
        self._controls = re.compile("|".join(map(re.escape, controls)) or r"(?!)")

        # Trials repeat their prompts, and tokenising is a large part of a trial's cost on a GPU.
        self._tokens_of = lru_cache(maxsize=1024)(self._tokenise)
        self._prompt_of = lru_cache(maxsize=1024)(lambda content: self._prompt(*json.loads(content)))
        self._anchor = self._render(user_turn("Hello"))
        self._anchor_tokens = self._encode(self._anchor)
        self._lead, closing = self._turn_edges()
        self.end_of_turn: int | None = tokenizer.eos_token_id if closing is None else closing
        self.end_tokens = frozenset({*end_tokens, self.end_of_turn, tokenizer.eos_token_id} - {None})

    @cached_property
    def fingerprint(self) -> str:
        return digest(self._anchor_tokens)

    def prompt(self, messages: Sequence[Message], tools: Sequence[Message] = ()) -> Prompt:
        """Tokens up to where the reply starts. A last message from the assistant is that reply's start."""
        return self._prompt_of(json.dumps([messages, tools]))

    def _prompt(self, messages: Sequence[Message], tools: Sequence[Message]) -> Prompt:
        turns = [message | {"content": self._fenced(message["content"])} for message in messages]
        prefill = turns.pop()["content"] if turns and turns[-1]["role"] == "assistant" else ""
        notes = ["no chat template: turns are written as 'User: ...'"] if self.is_plain else []
        if any(turn["role"] == "system" for turn in turns) and not self._has_system_role:
            turns = _fold_system(turns)
            notes.append("the template has no system role: system text was folded into the user turn")
        text = self._render(turns, tools)
        if tools and text == self._render(turns):
            raise SteeringError(
                "This model's chat template has no place for tools, so it cannot run a task that uses them. "
                "Give one that has with -M chat_template=..."
            )
        return Prompt(self._encode(text + (self._lead + prefill if prefill else "")), tuple(notes))

    def ask(self, text: str) -> list[int]:
        return list(self.prompt(user_turn(text)).tokens)

    def last_token_of(self, phrase: str, text: str) -> int:
        """The index, in `ask(text)`, of the token that ends `phrase`, which starts `text`."""
        rendered, phrase = self._render(user_turn(self._fenced(text))), self._fenced(phrase)
        return len(self._encode(rendered[: rendered.rindex(phrase) + len(phrase)])) - 1

    def reply(self, text: str, starts_turn: bool = True) -> list[int]:
        """The tokens of `text` as the model would write it after a prompt, with no end token."""
        text = (self._lead if starts_turn else "") + self._fenced(text)
        # Encoded in context: some tokenizers put a space before text that stands alone.
        joined, start = self._encode(self._anchor + text), len(self._anchor_tokens)
        return (
            joined[start:]
            if joined[:start] == self._anchor_tokens
            else self._encode(text)[len(self._start) :]
        )

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode([token for token in tokens if token not in self.end_tokens]))

    def _render(self, turns: Sequence[Message], tools: Sequence[Message] = (), opened: bool = True) -> str:
        try:
            text = self.tokenizer.apply_chat_template(
                list(turns),
                tools=list(tools) or None,
                chat_template=self._template,
                add_generation_prompt=opened,
                tokenize=False,
                **self._options,
            )
        except TemplateError as error:
            raise SteeringError(f"The chat template refused this conversation: {error}") from error
        return str(text)

    def _fenced(self, text: str) -> str:
        return self._controls.sub(lambda match: _FENCE + match[0] + _FENCE, text.replace(_FENCE, ""))

    def _encode(self, text: str) -> list[int]:
        return list(self._tokens_of(text))

    def _tokenise(self, text: str) -> list[int]:
        tokens = list(self._start)
        for index, piece in enumerate(text.split(_FENCE)):
            literal = index % 2 == 1
            tokens += self.tokenizer.encode(
                piece, add_special_tokens=False, split_special_tokens=literal, verbose=False
            )
        return tokens

    def _turn_edges(self) -> tuple[str, int | None]:
        """The space that the template puts before a reply, and the control token that it puts after."""
        whole = self._render([*user_turn("Hello"), {"role": "assistant", "content": "Goodbye"}], opened=False)
        before, _, after = whole.rpartition("Goodbye")
        lead = before.removeprefix(self._anchor)
        closing = self._encode(after)[len(self._start) :]
        return lead if lead.isspace() else "", next((t for t in closing if t in self._control_ids), None)

    @cached_property
    def _has_system_role(self) -> bool:
        try:
            return "Be brief" in self._render(
                [{"role": "system", "content": "Be brief"}, *user_turn("Hello")]
            )
        except SteeringError:
            return False


def _fold_system(turns: list[Message]) -> list[Message]:
    system = [turn["content"] for turn in turns if turn["role"] == "system"]
    rest = [turn for turn in turns if turn["role"] != "system"]
    if rest and rest[0]["role"] == "user":
        system.append(rest.pop(0)["content"])
    return [*user_turn("\n\n".join(system)), *rest]
