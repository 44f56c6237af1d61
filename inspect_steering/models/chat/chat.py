"""Turning a conversation into tokens, and a reply into its parts. Vectors, training and trials all use this."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache, partial
from typing import Any

from tokenizers.decoders import DecodeStream
from transformers import PreTrainedTokenizerBase

from inspect_steering.errors import PromptTooLong, SteeringError
from inspect_steering.files.paths import MAX_TEXT_CHARACTERS, digest
from inspect_steering.formats.protocol import calls_as_json
from inspect_steering.models.chat.layout import learn_layout
from inspect_steering.models.chat.locating import Rendered, TokenMap, locate
from inspect_steering.models.chat.reading import ReadReply, read_by_layout, read_by_tokenizer
from inspect_steering.models.chat.template import DATE, Message, Template, user_turn
from inspect_steering.models.chat.tool_formats import ParsedCall
from inspect_steering.models.chat.tools import ToolUse, learn_tool_use

# A Unicode noncharacter, put around special tokens in a message's text so that they are encoded as plain text.
_FENCE = "\ufdd0"


def _has_no_messages() -> TokenMap:
    raise SteeringError("These tokens were not made from messages, so steering cannot target a message.")


@dataclass(frozen=True)
class Prompt:
    """Tokens ready for a reply, and notes for the log on how the conversation had to be changed.

    Attributes:
        in_reasoning: The reply starts inside its reasoning.
        has_replies: The conversation has earlier replies.
        token_map: Returns each message's tokens. It renders the template several times, so it is lazy.
    """

    tokens: list[int]
    notes: tuple[str, ...] = ()
    in_reasoning: bool = False
    has_replies: bool = False
    token_map: Callable[[], TokenMap] = field(default=_has_no_messages, compare=False, repr=False)


class Chat:
    """A tokenizer with its chat template.

    Args:
        end_tokens: Tokens that end a reply, in addition to the template's own.
        template: A template's text, in place of the tokenizer's.
        options: Variables for the template, such as `enable_thinking`.
    """

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        end_tokens: Sequence[int] = (),
        template: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        self.template = Template(tokenizer, template, options or {})
        self.is_plain = self.template.is_plain
        # A template writes its own start token; without one, the tokenizer decides.
        bos = tokenizer.bos_token_id
        self._start = [bos] if self.is_plain and tokenizer.encode("a")[0] == bos else []
        added = tokenizer.added_tokens_decoder
        self._added = {token.content for token in added.values()}
        self._control_ids = {number for number, token in added.items() if token.special}
        controls = sorted((added[number].content for number in self._control_ids), key=len, reverse=True)
        self._controls = re.compile("|".join(map(re.escape, controls)) or r"(?!)")

        # The tokenizer's parser is for its own template.
        self._has_parser = template is None and bool(getattr(tokenizer, "response_template", None))
        self.layout = learn_layout(self.template, () if self.is_plain else self._added)
        # If thinking is off and the template has no switch for it, the prompt gets empty reasoning added.
        self._skip = ""
        if (
            self.template.options.get("enable_thinking") is False
            and self.layout.opener
            and self.layout.lead.strip()
        ):
            self._skip = self.layout.lead
        self._lead = "" if self._skip else self.layout.lead

        # Trials repeat their prompts, and tokenising is a large part of a trial's cost on a GPU.
        self._tokens_of = lru_cache(maxsize=1024)(self._tokenise)
        self._prompt_of = lru_cache(maxsize=1024)(lambda content: self._prompt(*json.loads(content)))
        self.token_text = cache(lambda token: self.decode([token]))
        self._variant = lru_cache(maxsize=16)(
            lambda given: Chat(tokenizer, end_tokens, template, json.loads(given))
        )
        self._anchor = self.template.render(user_turn("Hello")) + self._skip
        self._anchor_tokens = self._encode(self._anchor)
        # Where one token ends both the reasoning and the answer, the turn ends at the next.
        ending = self.layout.ending.replace(self.layout.closer, "")
        closing = (token for token in self._encode(ending)[len(self._start) :] if token in self._control_ids)
        self.end_of_turn: int | None = next(closing, tokenizer.eos_token_id)
        self.end_tokens = frozenset({*end_tokens, self.end_of_turn, tokenizer.eos_token_id} - {None})

    @cached_property
    def fingerprint(self) -> str:
        return digest(self._anchor_tokens)

    @cached_property
    def tool_use(self) -> ToolUse:
        """How this model writes tool calls. Raises if we cannot read them."""
        return learn_tool_use(self.template, self.layout, self._added, self._has_parser)

    @cached_property
    def lead_tokens(self) -> list[int]:
        """The markup that `reply` puts before the text, such as empty reasoning."""
        return self.reply("") if self._lead.strip() else []

    def with_options(self, options: Mapping[str, Any]) -> "Chat":
        return (
            self._variant(json.dumps({**self.template.options, **options}, sort_keys=True))
            if options
            else self
        )

    def prompt(self, messages: Sequence[Message], tools: Sequence[Message] = ()) -> Prompt:
        """Tokenise a conversation up to the reply. A last message from the assistant is a prefill."""
        return self._prompt_of(json.dumps([messages, tools]))

    def _prompt(self, messages: Sequence[Message], tools: Sequence[Message]) -> Prompt:
        text, _, in_reasoning, repairs = self._text(messages, tools)
        if len(text) > MAX_TEXT_CHARACTERS:
            # The tokenizer would run out of memory, and take the process with it.
            raise PromptTooLong(
                f"The prompt has {len(text):,} characters; the limit is {MAX_TEXT_CHARACTERS:,}."
            )
        token_map = cache(partial(self._token_map, messages, tools))
        has_replies = any(message["role"] == "assistant" for message in messages[:-1])
        return Prompt(self._encode(text), (*self._notes, *repairs), in_reasoning, has_replies, token_map)

    def _text(
        self, messages: Sequence[Message], tools: Sequence[Message]
    ) -> tuple[str, int, bool, list[str]]:
        """The prompt's text, where the reply starts in it, whether it ends in reasoning, and notes on repairs."""
        turns = [message | {"content": self._fenced(message["content"])} for message in messages]
        begun = turns.pop() if turns and turns[-1]["role"] == "assistant" else {"content": ""}
        if tools:
            turns = list(map(self.tool_use.with_calls_written, turns))
        turns, repairs = self.template.fitted(turns)
        text = self._with_reasoning(turns, tools) + self._skip
        reply_at, in_reasoning = len(text), self.layout.is_open(text)
        prefill = begun["content"]
        if "reasoning" in begun and self.layout.opener and not self._skip:
            opener = "" if in_reasoning else self.layout.opener
            answer = prefill and self.layout.closer + self.layout.bridge + prefill
            text, in_reasoning = text + opener + self._fenced(begun["reasoning"]) + answer, not prefill
        elif prefill:
            has_marks = self.layout.opener and (
                self.layout.opener in prefill or self.layout.closer in prefill
            )
            start = prefill if has_marks else self._lead + prefill
            text, in_reasoning = text + start, self.layout.split(self.layout.opener * in_reasoning + start)[2]
        return text, reply_at, in_reasoning, repairs

    def _token_map(self, messages: Sequence[Message], tools: Sequence[Message]) -> TokenMap:
        if not self.tokenizer.is_fast:
            raise SteeringError(
                "This model's tokenizer gives no token offsets, so steering cannot target a message."
            )
        text, reply_at, *_ = self._text(messages, tools)
        offsets, done = [(0, 0)] * len(self._start), 0
        for piece, literal in _pieces(text):
            encoded = self.tokenizer(
                piece,
                add_special_tokens=False,
                split_special_tokens=literal,
                return_offsets_mapping=True,
                verbose=False,
            )
            offsets += [(done + start, done + stop) for start, stop in encoded["offset_mapping"]]
            done += len(piece)
        turn_ends = [at for at, token in enumerate(self._encode(text)) if token in self.end_tokens]
        starts, ends = zip(*offsets, strict=True)
        rendered = Rendered(_unfenced(text), len(_unfenced(text[:reply_at])), starts, ends, turn_ends)
        return locate(messages, rendered, lambda turns: _unfenced(self._text(turns, tools)[0]), self.layout)

    def _with_reasoning(self, turns: Sequence[Message], tools: Sequence[Message]) -> str:
        """Render the turns with their reasoning, or without it if the template refuses that."""
        bare = [{key: value for key, value in turn.items() if key != "reasoning"} for turn in turns]
        if (key := self.layout.reasoning_key) and any("reasoning" in turn for turn in turns):
            whole = [
                plain | {key: self._fenced(turn["reasoning"])} if "reasoning" in turn else plain
                for plain, turn in zip(bare, turns, strict=True)
            ]
            if text := self.template.attempt(whole, tools):
                return text
        return self.template.render(bare, tools)

    @cached_property
    def _notes(self) -> list[str]:
        template = self.template
        notes = ["no chat template: turns are written as 'User: ...'"] if self.is_plain else []
        if template.mentions("strftime_now"):
            notes.append(f"the template writes a date: it is {DATE:%Y-%m-%d} on every day")
        if self._skip:
            notes.append("thinking is off: the prompt ends where the answer starts")
        for name in template.options:
            if not (template.mentions(name) or (self._skip and name == "enable_thinking")):
                notes.append(f"the template has no use for `{name}`: it was ignored")
        return notes

    def read(
        self, text: str, in_reasoning: bool = False, tools: Sequence[Message] = (), is_whole: bool = True
    ) -> ReadReply:
        """Split a reply into reasoning, answer and tool calls.

        `in_reasoning` says that the prompt ended inside reasoning. `is_whole` is false if a limit cut the
        reply off.
        """
        layout = self.layout
        found = read_by_layout(layout, text, in_reasoning, self.tool_use if tools else None, tools)
        # The tokenizer's parser accepts cut-off calls, and takes a quoted reasoning tag for a real one.
        is_settled = (
            found.is_unanswered or found.calls != [] or (layout.opener and layout.opener in found.answer)
        )
        if is_settled or not self._has_parser or in_reasoning != layout.is_open(self._anchor):
            return found
        if not (parsed := read_by_tokenizer(self.tokenizer, self._anchor, text, tools)):
            return found
        return replace(
            parsed,
            answer=layout.answer(parsed.answer),
            calls=parsed.calls if is_whole or not parsed.calls else None,
        )

    def ask(self, text: str) -> list[int]:
        return list(self.prompt(user_turn(text)).tokens)

    def last_token_of(self, phrase: str, text: str) -> int:
        """The index, in `ask(text)`, of the token that ends `phrase`, which starts `text`."""
        rendered, phrase = self.template.render(user_turn(self._fenced(text))), self._fenced(phrase)
        return len(self._encode(rendered[: rendered.rindex(phrase) + len(phrase)])) - 1

    def reply(self, text: str, starts_turn: bool = True) -> list[int]:
        """The tokens of `text` as the model would write it after a prompt, with no end token."""
        return self.after_prompt((self._lead if starts_turn else "") + self._fenced(text))

    def written(
        self,
        messages: Sequence[Message],
        tools: Sequence[Message],
        text: str,
        reasoning: str,
        calls: list[ParsedCall],
    ) -> list[int]:
        """The tokens of a whole reply to `messages`, as nearly as this model would have written it."""
        if calls:
            form = self.tool_use.format if tools else None
            text = f"{text}\n{form.write(calls) if form and form.write else calls_as_json(calls)}".strip()
        continues = messages[-1]["role"] == "assistant"
        if continues or self._skip or not self.layout.opener:
            return self.reply("\n\n".join(filter(None, [reasoning, text])), starts_turn=not continues)
        turn = {"role": "assistant", "content": text} | ({"reasoning": reasoning} if reasoning else {})
        whole, reply_at, *_ = self._text([*messages, turn], tools)
        return self.after_prompt(whole[reply_at:])

    def pieces(self, tokens: Sequence[int]) -> list[str]:
        """Each token's text. A character that takes several tokens goes with the last of them."""
        if not self.tokenizer.is_fast:
            return [str(self.tokenizer.decode([token])) for token in tokens]
        stream = DecodeStream(skip_special_tokens=False)
        return [stream.step(self.tokenizer.backend_tokenizer, token) or "" for token in tokens]

    def after_prompt(self, text: str) -> list[int]:
        """Tokenise `text` as the start of a reply. Special tokens in it stay special."""
        # Encoded in context: some tokenizers put a space before text that stands alone.
        joined, start = self._encode(self._anchor + text), len(self._anchor_tokens)
        return (
            joined[start:]
            if joined[:start] == self._anchor_tokens
            else self._encode(text)[len(self._start) :]
        )

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode([token for token in tokens if token not in self.end_tokens]))

    def _fenced(self, text: str) -> str:
        return self._controls.sub(lambda match: _FENCE + match[0] + _FENCE, text.replace(_FENCE, ""))

    def _encode(self, text: str) -> list[int]:
        return list(self._tokens_of(text))

    def _tokenise(self, text: str) -> list[int]:
        tokens = list(self._start)
        for piece, literal in _pieces(text):
            tokens += self.tokenizer.encode(
                piece, add_special_tokens=False, split_special_tokens=literal, verbose=False
            )
        return tokens


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Split the text at `_FENCE`, and say of each piece whether it must be encoded as plain text."""
    return ((piece, index % 2 == 1) for index, piece in enumerate(text.split(_FENCE)))


def _unfenced(text: str) -> str:
    return text.replace(_FENCE, "")
