"""Asking a steered model from plain Python, with no eval and no `await`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inspect_ai.model import ChatMessage, ChatMessageUser, GenerateConfig, ModelOutput
from pydantic import TypeAdapter, ValidationError

from inspect_steering.errors import PromptTooLong, SteeringError, one_of
from inspect_steering.files.settings import validated
from inspect_steering.files.templates import render_html
from inspect_steering.formats.protocol import Applied, Probe, Readouts, Receipt
from inspect_steering.formats.replies import features_of, receipt_of, was_too_long
from inspect_steering.injection import GivenInjections, as_injections, with_full_paths
from inspect_steering.models.base import DEFAULT_BASE, ModelSpec, as_model_spec
from inspect_steering.report.probing.shading import shaded_html
from inspect_steering.scorers.rereading import ScoredText, read_prompt
from inspect_steering.solvers.calls import require_steerable, run_together, steered_generate, steered_model

if TYPE_CHECKING:
    import numpy as np

MAX_TOKENS = 128

GivenPrompt = str | Sequence[ChatMessage | dict[str, Any]]

_MESSAGES = TypeAdapter(list[ChatMessage])


@dataclass(frozen=True, repr=False)
class Reply:
    """One reply. `output` is Inspect's whole record of it, and `output.message` continues a conversation."""

    output: ModelOutput

    @property
    def text(self) -> str:
        return self.output.completion

    @property
    def receipt(self) -> Receipt:
        return receipt_of(self.output)

    @property
    def features(self) -> "np.ndarray":
        """The last prompt token's residual stream, if `Readouts(features=BLOCK)` asked for it."""
        return features_of(self.output)

    @property
    def is_cut_off(self) -> bool:
        return self.output.stop_reason in ("max_tokens", "model_length")

    @property
    def steering(self) -> list[str]:
        """One line for each injection that was applied: where, and how strongly."""
        return [_in_words(entry) for entry in self.receipt.applied if entry.layers]

    @property
    def facts(self) -> list[str]:
        """The `steering` lines, followed by any notes on the reply."""
        notes = (self.output.metadata or {}).get("notes", [])
        return [*self.steering, *notes, *["cut off at the token limit"] * self.is_cut_off]

    def __repr__(self) -> str:
        return "\n".join([self.text, *(f"  [{fact}]" for fact in self.facts)])

    def _repr_html_(self) -> str:
        return _table({"steered" if self.receipt.applied else "clean": self})


@dataclass(frozen=True, repr=False)
class ReplyPair:
    """The replies to one prompt without and with an injection."""

    clean: Reply
    steered: Reply

    def __repr__(self) -> str:
        return f"clean:   {self.clean!r}\nsteered: {self.steered!r}"

    def _repr_html_(self) -> str:
        return _table({"clean": self.clean, "steered": self.steered})


class Probed(ScoredText):
    """What `model.probe` returns: `.tokens`, their `.scores`, and the `.layer` that was read."""

    def __repr__(self) -> str:
        return "\n".join(
            f"{score:10.3f}  {token!r}" for token, score in zip(self.tokens, self.scores, strict=True)
        )

    def _repr_html_(self) -> str:
        return shaded_html(self)


class SteeredModel:
    """What `load_model` returns. `model` is the Inspect model, for `eval`."""

    def __init__(self, base: ModelSpec, adapter: str | Path | None) -> None:
        self.model = steered_model(base, adapter)
        require_steerable(self.model).check([])
        # Loads the weights, so that a bad model fails here.
        self.ask("Hello", max_tokens=1)

    def ask(
        self,
        prompt: GivenPrompt,
        injection: GivenInjections = (),
        readouts: Readouts | None = None,
        **config: Any,
    ) -> Reply:
        """One reply, greedy unless `config` has a setting for sampling.

        Args:
            prompt: A question, or a list of messages: Inspect's, or dicts with `role` and `content`.
            injection: An `Injection`, a list of them, or a YAML file.
            readouts: What to measure beside the reply, as `Readouts(features=20)` for its `.features`.
            config: Inspect's generation settings, such as `max_tokens` (128 by default) and `temperature`.
        """
        for name in config.keys() - GenerateConfig.model_fields.keys():
            raise SteeringError(f"Unknown setting {name!r}. {one_of(name, GenerateConfig.model_fields)}")
        settings = validated(GenerateConfig, _with_defaults(config), "generation settings")
        messages, injections = _messages(prompt), () if injection is None else injection
        (output,) = run_together(
            [partial(steered_generate, self.model, messages, injections, readouts, settings)]
        )
        if was_too_long(output):
            raise PromptTooLong(output.error)
        return Reply(output)

    def compare(self, prompt: GivenPrompt, injection: GivenInjections, **config: Any) -> ReplyPair:
        """Ask without and with the injection. Sampled replies share a seed, so only the steering differs."""
        config = {"seed": 0} | _with_defaults(config)
        steered = self.ask(prompt, injection, **config)
        if not steered.receipt.has_steered:
            raise SteeringError(
                f"There is nothing to compare: {(steered.receipt.notes or ['no injection'])[0]}."
            )
        return ReplyPair(self.ask(prompt, **config), steered)

    def probe(
        self,
        prompt: GivenPrompt,
        vectors: str | Path,
        layer: int | None = None,
        injection: GivenInjections | None = None,
    ) -> Probed:
        """For each token of the prompt, a block's output times a unit vector, after any edit.

        Args:
            prompt: As in `ask`; so is `injection`.
            vectors: A file with one vector, or with one row for each block.
            layer: The block. By default the one that `probe --pairs` chose, or else the file's default.
        """
        given, injections = _messages(prompt), with_full_paths(as_injections(injection or ()))
        messages = [ChatMessageUser(content=given)] if isinstance(given, str) else given
        (found,) = run_together(
            [partial(read_prompt, self.model, messages, injections, Probe.of(vectors, layer))]
        )
        return Probed(found.tokens, found.scores, found.layer)

    def __repr__(self) -> str:
        return f"SteeredModel({str(self.model)!r})"


def load_model(
    model: str | Path | ModelSpec = DEFAULT_BASE, adapter: str | Path | None = None, **options: Any
) -> SteeredModel:
    """Load a model to ask.

    Args:
        model: The base's Hub id or folder.
        adapter: A PEFT adapter's Hub id or folder.
        options: The loading options that `-M` takes, such as `dtype` or `quantize`.
    """
    given = dict(model) if isinstance(model, ModelSpec) else {"name": str(model)}
    return SteeredModel(as_model_spec(given.pop("name"), **given | options), adapter)


def _with_defaults(config: dict[str, Any]) -> dict[str, Any]:
    asks_to_sample = config.keys() & {"top_p", "top_k", "seed"}
    return {"max_tokens": MAX_TOKENS} | ({} if asks_to_sample else {"temperature": 0}) | config


def _messages(prompt: GivenPrompt) -> str | list[ChatMessage]:
    try:
        return prompt if isinstance(prompt, str) else _MESSAGES.validate_python(prompt or None)
    except ValidationError:
        raise SteeringError(
            f"The prompt is {prompt!r:.80}. Allowed: a text, or a list of messages with `role` and `content`."
        ) from None


def _in_words(entry: Applied) -> str:
    injection, layers = entry.injection, [at.layer for at in entry.layers]
    source = injection.concept or (injection.vectors and Path(injection.vectors).name)
    source = source if injection.noise is None else f"noise {injection.noise}"
    where = (
        f"layer {layers[0]}"
        if len(layers) == 1
        else f"{len(layers)} layers from {min(layers)} to {max(layers)}"
    )
    tokens = ", ".join(
        f"{start} to {stop - 1}" if stop - start > 1 else str(start)
        for start, stop in entry.token_spans or ()
    )
    units = entry.dose.model_dump(exclude={"layer"}) if entry.dose else {}
    dose = ", ".join(f"{unit} {value:.3g}" for unit, value in units.items())
    largest = max(at.largest_norm_added or 0 for at in entry.layers)
    return f"{injection.op} {source} at {where}, tokens {tokens}; dose: {dose}; largest edit {largest:.3g}"


def _table(replies: dict[str, Reply]) -> str:
    return render_html(Path(__file__).parent / "templates" / "replies.html", replies=replies)
