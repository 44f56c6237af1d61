"""Where a template puts a reply's reasoning and its answer, learnt from how it writes a sample reply."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from inspect_steering.formats.reasoning import USUAL_TAG
from inspect_steering.models.chat.template import Template, user_turn

QUESTION, THOUGHT, ANSWER = "Hello", "Pondering", "Goodbye"
# The keys under which templates look for a message's reasoning.
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
# For templates that drop reasoning from every finished turn, and so never show its marks: how it opens, how it
# closes, and what then leads to the answer.
UNSHOWN_MARKS = [
    ("<think>", "</think>", "\n\n"),
    ("[THINK]", "[/THINK]", ""),
    ("<|channel>thought", "<channel|>", ""),
    ("<|channel|>analysis<|message|>", "<|end|>", "<|start|>assistant<|channel|>final<|message|>"),
]
# gpt-oss may speak in several channels, each under such a header.
_CHANNEL_HEADER = re.compile(
    r"(?:<\|start\|>assistant)?<\|channel\|>[^<]*(?:<\|constrain\|>\w*)?<\|message\|>"
)
_TAG = re.compile(r"<[^<>\s]+>|\[/?[A-Z_]+\]")


@dataclass(frozen=True)
class Layout:
    """How a reply is laid out.

    Attributes:
        opener: What starts reasoning, and `closer` what ends it. Empty if the model is not known to reason.
        bridge: What stands between the closer and the answer.
        lead: What a reply writes before an answer that it gives at once. It closes reasoning that the prompt opened.
        ending: What follows the answer.
        reasoning_key: Where the template looks for an earlier message's reasoning.
    """

    opener: str = ""
    closer: str = ""
    bridge: str = ""
    lead: str = ""
    ending: str = ""
    reasoning_key: str | None = None

    def is_open(self, prompt: str) -> bool:
        """Whether a prompt ends with the tag that opens reasoning."""
        return bool(self.opener) and prompt.rstrip().endswith(self.opener)

    def opening(self, text: str, at: int = 0) -> re.Match[str] | None:
        """Match the tag that opens reasoning, if it is the first thing in `text` from `at` on."""
        pattern = re.compile(rf"\s*(?:<\|start\|>assistant)?{re.escape(self.opener)}")
        return pattern.match(text, at) if self.opener else None

    def split(self, text: str, calls_at: int | None = None) -> tuple[str, str, bool]:
        """A reply's reasoning, the rest of it, and whether it ended inside its reasoning.

        Reasoning tags count only at the start. In the answer, or from `calls_at` on, they are plain text.
        """
        start = text.strip()
        if not self.opener:
            return "", text, False
        if len(start) < len(self.opener) and _TAG.match(start) and self.opener.startswith(start):
            return "", "", True
        before, closed, _ = text[:calls_at].partition(self.closer)
        if closed and self.opener not in before and self.closer not in self.ending:
            # The model closed its reasoning without having opened it.
            text = self.opener + text
        thoughts = []
        while found := self.opening(text):
            thought, closed, text = text[found.end() :].partition(self.closer)
            thoughts.append(thought.strip())
        return "\n".join(thoughts), text.strip() if thoughts else text, bool(thoughts) and not closed

    def answer(self, rest: str) -> str:
        """The text without the marks that the template puts around an answer."""
        for header in (self.bridge.strip(), self.lead.strip()):
            if header and header.startswith(rest.strip()):
                return ""
            rest = rest.lstrip().removeprefix(header) if header and rest.lstrip().startswith(header) else rest
        if "<|channel|>" in self.opener:
            rest = _CHANNEL_HEADER.sub("", rest).replace(self.closer, "\n").strip()
        for tag in reversed(_TAG.findall(self.ending)):
            rest = rest.rstrip().removesuffix(tag) if rest.rstrip().endswith(tag) else rest
        return rest


def usual_marks(text: str) -> Layout:
    """The layout of any common reasoning tag in `text`. A model may use tags that its template lacks."""
    if not (found := USUAL_TAG.search(text)):
        return Layout()
    return (
        Layout(f"<{found[1]}>", f"</{found[1]}>") if found[1] else Layout(f"[{found[2]}]", f"[/{found[2]}]")
    )


def learn_layout(template: Template, vocabulary: Collection[str]) -> Layout:
    """Find the layout by rendering sample replies. `vocabulary` has the tokenizer's added tokens."""
    prompt = after_question(template.render(user_turn(QUESTION)))
    answered = after_question(
        template.attempt([*user_turn(QUESTION), {"role": "assistant", "content": ANSWER}], opened=False)
    )
    before, _, ending = answered.partition(ANSWER)
    key, opener, closer, bridge = _shown_marks(template) or _known_marks(template, vocabulary)
    lead = before.removeprefix(prompt) if before.startswith(prompt) else ""
    if opener and prompt.rstrip().endswith(opener) and closer not in lead:
        lead = "\n" * prompt.endswith("\n") + closer + bridge
    return Layout(opener, closer, bridge, lead, ending, key)


def after_question(rendered: str) -> str:
    return rendered.rpartition(QUESTION)[2]


def _shown_marks(template: Template) -> tuple[str | None, str, str, str] | None:
    prompt = after_question(template.attempt(user_turn(QUESTION), enable_thinking=True))
    for key in REASONING_KEYS:
        reply = {"role": "assistant", "content": ANSWER, key: THOUGHT}
        written = after_question(
            template.attempt([*user_turn(QUESTION), reply], opened=False, enable_thinking=True)
        )
        before, shown, after = written.partition(THOUGHT)
        between, answered, _ = after.partition(ANSWER)
        tags, closer = list(_TAG.finditer(before)), _TAG.search(between)
        if shown and answered and tags and closer:
            # The reply opens its reasoning itself, or else the prompt's last tag does.
            own = before.removeprefix(prompt).strip() if before.startswith(prompt) else ""
            return key, own or before[tags[-1].start() :].strip(), closer[0], between[closer.end() :]
    return None


def _known_marks(template: Template, vocabulary: Collection[str]) -> tuple[str | None, str, str, str]:
    key = next(filter(template.mentions, REASONING_KEYS), None)
    for opener, closer, bridge in UNSHOWN_MARKS:
        tag = _TAG.findall(opener)[0]
        if tag in vocabulary or template.mentions(tag) or template.mentions(tag.replace("<", "</")):
            return key, opener, closer, bridge
    return None, "", "", ""
