"""`steered/<base>` and `steered/<base>:<adapter>` as an Inspect model."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from traceback import walk_stack
from typing import Any

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import (
    ChatMessage,
    GenerateConfig,
    ModelAPI,
    ModelInfo,
    ModelOutput,
    active_model_event_id,
    model_roles,
    set_model_info,
)
from inspect_ai.tool import ToolChoice, ToolInfo

from inspect_steering.errors import SteeringError, one_of
from inspect_steering.files.paths import digest, note_user_folder, user_path
from inspect_steering.files.settings import validated
from inspect_steering.formats.protocol import (
    CALL_KEY,
    MAX_CONNECTIONS,
    PROBES,
    SAMPLE_STEERING,
    WEIGHTS_KEY,
    Call,
    SampleSteering,
    Steerable,
)
from inspect_steering.injection import Injection, as_injections, vector_file_hashes, with_full_paths
from inspect_steering.models.adapter import Adapter
from inspect_steering.models.allocation import tune_allocation
from inspect_steering.models.base import ModelSpec, as_model_spec
from inspect_steering.models.names import split_name
from inspect_steering.provider import unsteered  # noqa: F401 - it registers a hook
from inspect_steering.provider.active import active_model
from inspect_steering.provider.conversation import to_template_messages, to_template_tools, with_instruction
from inspect_steering.provider.hooks import draw_name

DEFAULT_MAX_TOKENS = 1024
MODEL_ARGS = (*(name for name in ModelSpec.model_fields if name != "name"), "injection", "instruction")


class SteeredAPI(ModelAPI, Steerable):
    """A Hugging Face model whose calls can carry injections.

    Building one touches no file and imports no torch, since `inspect score` builds the logged model too.
    """

    def __init__(
        self,
        model_name: str,
        base_url: str | None = None,
        api_key: str | None = None,
        config: GenerateConfig = GenerateConfig(),
        **model_args: Any,
    ) -> None:
        super().__init__(model_name, base_url, api_key, [], config)
        for name in model_args.keys() - set(MODEL_ARGS):
            raise SteeringError(f"Unknown model argument {name!r}. {one_of(name, MODEL_ARGS)}")
        note_user_folder()
        tune_allocation()
        base, adapter = split_name(model_name)
        self._is_bare_name = not model_args
        steering = model_args.pop("injection", None)
        for name in ("chat_template", "chat_template_kwargs", "instruction"):
            if isinstance(pieces := model_args.get(name), list):
                # Inspect splits a -M value at its commas.
                model_args[name] = ",".join(pieces)
        self._instruction = str(model_args.pop("instruction", None) or "")
        self.base = as_model_spec(base, **model_args)
        self.adapter = Adapter(adapter) if adapter else None
        self._steering = user_path(steering) if steering and isinstance(steering, str | Path) else steering
        self.steers_every_turn = bool(steering)

    @property
    def base_url(self) -> str:
        """A hash of every file in use. Inspect's cache key includes `base_url`, but no file's content."""
        own = self._own_injections()
        files = self.base.version(), self.adapter and self.adapter.version(), own, vector_file_hashes(own)
        templates = filter(None, [self.base.template(), self.adapter and self.adapter.template()])
        turns = [self._instruction] if self._instruction else []
        if sample := self._sample_steering():
            turns += [str(sample.answerer), repr(sample.call)]
        if audited := self._audited_namesake():
            roles = [name for name, each in model_roles().items() if getattr(each, "api", None) is self]
            turns += [audited.base_url, *roles]
        return f"steered://{digest(files, *templates, *turns)}"

    @base_url.setter
    def base_url(self, ignored: str | None) -> None:
        pass

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        """Answer a call, with its own injections, those of `-M injection`, and those that a solver set."""
        audited = self
        if (
            CALL_KEY not in (config.extra_body or {})
            and (namesake := self._audited_namesake())
            and not _has_role()
        ):
            if self._is_bare_name:
                return await namesake.generate(input, tools, tool_choice, config)
            audited = namesake
        call = validated(Call, (config.extra_body or {}).get(CALL_KEY, {}), "the call's steering")
        messages, answerer, sample = to_template_messages(input), self, audited._sample_steering()
        if call.rereading:
            # Its injections are those of its receipt, which has the model's own too.
            messages = with_instruction(messages, self._instruction * call.rereading.is_turn)
            return await self._answer(messages, tools, tool_choice, config, call)
        if (sample or audited._steering or audited._instruction) and _is_audited_turn():
            if sample and isinstance(sample.answerer.api, SteeredAPI):
                answerer, call = self if sample.answerer.api is audited else sample.answerer.api, sample.call
            call = call.model_copy(update={"injections": audited._own_injections() + call.injections})
            messages = with_instruction(messages, audited._instruction)
        if (probes := PROBES.get()) and _is_audited_turn() and not _has_role() and audited._is_evaluated():
            call = call.model_copy(update={"readouts": call.readouts.model_copy(update={"probes": probes})})
        return await answerer._answer(messages, tools, tool_choice, config, call)

    def _is_evaluated(self) -> bool:
        return getattr(active_model(), "api", None) is self

    def _audited_namesake(self) -> "SteeredAPI | None":
        """The eval's own model, if this is a second instance of its weights and so lacks its steering.

        That happens when a task calls `get_model` with the model's name.
        """
        model = None if self._steering or self._instruction else active_model()
        api = model.api if model else None
        if isinstance(api, SteeredAPI) and api is not self and api._weights == self._weights:
            return api
        return None

    @property
    def _weights(self) -> tuple[str | None, ...]:
        return self.base.name, self.adapter.name if self.adapter else None

    def _sample_steering(self) -> SampleSteering | None:
        sample = SAMPLE_STEERING.get()
        return sample if sample and sample.audited.api is self else None

    async def _answer(
        self,
        messages: list[dict[str, Any]],
        tools: list[ToolInfo],
        tool_choice: ToolChoice,
        config: GenerateConfig,
        call: Call,
    ) -> ModelOutput:
        from inspect_steering.provider.batcher import batcher_for
        from inspect_steering.provider.job import Job
        from inspect_steering.provider.settings import decoding_from, ignored_settings, template_options

        spec = self.base if call.use_base else self._spec_with_adapter()
        notes = [] if spec is self.base else ["the chat template saved with the adapter was used"]
        options = template_options(config)
        if trained_with := {} if call.use_base else self._training_options(options):
            notes.append(f"the template got the options that the adapter was trained with: {trained_with}")
        draw = "" if config.seed is None else draw_name(messages, call)
        job = Job(
            model_name=self.model_name,
            base=self.base,
            adapter=None if call.use_base else self.adapter,
            messages=messages,
            tools=to_template_tools(tools, tool_choice),
            call=call,
            decoding=decoding_from(
                config, self.base, max_tokens=DEFAULT_MAX_TOKENS, stop_loops=call.stop_loops, draw=draw
            ),
            template_options=trained_with | options,
            must_call=bool(tools) and tool_choice not in ("auto", "none"),
            one_call=config.parallel_tool_calls is False,
            notes=notes + ignored_settings(config),
        )
        output = await asyncio.wrap_future(batcher_for(spec).submit(job))
        weights = digest(self.base.version(), job.adapter and job.adapter.version())
        output.metadata = {**(output.metadata or {}), WEIGHTS_KEY: weights}
        return output

    def _spec_with_adapter(self) -> ModelSpec:
        """The base, with the adapter's own chat template if that differs and `-M chat_template` names none."""
        own = self.adapter.template() if self.adapter and self.base.chat_template is None else None
        if own is None or own == self._tokenizer.chat_template:
            return self.base
        return self.base.model_copy(update={"chat_template": own})

    def _training_options(self, given: dict[str, Any]) -> dict[str, Any]:
        """The template's variables that the adapter was trained with, and that nothing else sets."""
        card = self.adapter and self.adapter.card
        saved = card.settings.get("chat_template_kwargs", {}) if card else {}
        return {
            name: value for name, value in saved.items() if name not in given | self.base.template_options
        }

    def check(self, injections: Sequence[Injection]) -> None:
        from inspect_steering.engine.loaded import check_for_vllm, release_failed_engines
        from inspect_steering.engine.loading import choose_device, load_chat
        from inspect_steering.vectors.steering import injected_layers

        self.base.config()
        if self.base.chat_template:
            load_chat(self.base, None)
        choose_device(self.base)
        if self.adapter:
            self.adapter.require_base(self.base)
        if self.base.engine == "vllm":
            release_failed_engines()
            check_for_vllm(self.base, self.adapter)
        if self._steering:
            raise SteeringError(
                "-M injection would steer this task's clean trials too. Give the file to the task: -T injection=..."
            )
        for injection in injections:
            injected_layers(injection, self.base)

    def describe(self) -> dict[str, Any]:
        card = self.adapter and self.adapter.card
        return {
            "base": self.base.name,
            "revision": self.base.version(),
            "adapter": self.adapter and self.adapter.version(),
            "card": card and card.summary(),
            "versions": self._versions,
        }

    def trained_on(self, concept: str) -> bool | None:
        return self.adapter.trained_on(concept) if self.adapter else None

    async def count_text_tokens(self, text: str) -> int:
        return len(await self.tokenize(text))

    async def tokenize(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False)

    def canonical_name(self) -> str:
        """The name under which Inspect looks up the context length, unless the user has set one."""
        return self._described_name

    @cached_property
    def _described_name(self) -> str:
        with suppress(SteeringError):
            context = self.base.context()
            set_model_info(name := f"{self.model_name} ({context} tokens)", ModelInfo(context_length=context))
            return name
        return self.model_name

    def max_tokens(self) -> int:
        return DEFAULT_MAX_TOKENS

    def max_connections(self) -> int:
        return MAX_CONNECTIONS

    def connection_key(self) -> str:
        return self.model_name

    def _own_injections(self) -> tuple[Injection, ...]:
        return with_full_paths(as_injections(self._steering)) if self._steering else ()

    @cached_property
    def _tokenizer(self) -> Any:
        from inspect_steering.engine.loading import load_tokenizer

        return load_tokenizer(self.base)

    @cached_property
    def _versions(self) -> dict[str, str]:
        return {name: version(name) for name in ("inspect_steering", "torch", "transformers", "peft")}


def _is_audited_turn() -> bool:
    """Whether to steer this call. A grader's, tool's or compaction's call is not steered.

    Those default to the audited model too. A call outside any eval is marked `setup`, and is steered.
    """
    # One of Inspect's scorers that a solver calls as a plain function gets no mark, but is among the callers.
    callers = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(None))
    if any(name.startswith("inspect_ai.scorer.") for name in callers):
        return False
    event = _this_call()
    return event is None or event.origin in (None, "agent", "setup")


def _has_role() -> bool:
    event = _this_call()
    return bool(event and event.role)


def _this_call() -> ModelEvent | None:
    uuid = active_model_event_id()
    event = transcript().history.find_last(lambda event: event.uuid == uuid) if uuid else None
    return event if isinstance(event, ModelEvent) else None
