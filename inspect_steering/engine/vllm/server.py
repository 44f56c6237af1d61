"""The server process, which steps vLLM when our process asks. It exits when its socket closes."""

import pickle
import socket
import sys
import traceback
from typing import Any, get_args
from uuid import uuid4

import torch
import vllm
from vllm import EngineArgs, LLMEngine, SamplingParams, TokensPrompt
from vllm.exceptions import VLLMValidationError
from vllm.lora.request import LoRARequest
from vllm.platforms import current_platform
from vllm.sampling_params import RequestOutputKind

from inspect_steering.engine.vllm.messages import Measured, Order, Sampled, Started, Submission
from inspect_steering.engine.vllm.residual import StreamLayout
from inspect_steering.errors import SteeringError

FIXED_ARGS: dict[str, Any] = {
    "worker_extension_cls": "inspect_steering.engine.vllm.worker.SteeringExtension",
    # Compiled models and CUDA graphs skip hooks.
    "enforce_eager": True,
    # A step must not begin before we have seen the last one's token.
    "async_scheduling": False,
    "runner": "generate",
    # The files that the embedded engine reads, where a checkpoint has Mistral's own too.
    "config_format": "hf",
    "load_format": "hf",
    "language_model_only": True,
    "skip_tokenizer_init": True,
    "generation_config": "vllm",
    "max_logprobs": -1,
    "disable_log_stats": True,
}
# How far rounding may move the logits when every block's output is rewritten, as a share of their spread.
# Thirty blocks in bfloat16 give 0.05, and a wrong layout gives 0.6 or more.
LAYOUT_TOLERANCE = 0.3


class Server:
    """The methods that our process can call. Rows are identified by keys that the caller chooses."""

    def start(self, arguments: dict[str, Any], block_count: int) -> Started:
        self._engine = LLMEngine.from_engine_args(EngineArgs(**arguments, **FIXED_ARGS))
        self._engine.collective_rpc("start_steering", args=(block_count,))
        self._ids: dict[str, str] = {}
        self._lora: Any = None
        self._workers("set_layout", self._find_layout(arguments["model"], block_count), False)
        config = self._engine.model_config
        return Started(vllm.__version__, current_platform.device_type, config.dtype, config.max_model_len)

    def step(
        self, new: dict[str, Submission], reasoning: dict[str, tuple[range, ...]]
    ) -> tuple[dict[str, Sampled], dict[str, str]]:
        """The rows' new tokens, and the reason for each new row that vLLM refused."""
        orders, refusals = {}, {}
        for key, each in new.items():
            try:
                self._ids[key] = self._add(key, each)
                orders[self._ids[key]] = each.order
            except (ValueError, VLLMValidationError) as error:
                refusals[key] = str(error)
        if orders or reasoning:
            self._workers("update", orders, {self._ids[key]: runs for key, runs in reasoning.items()})
        return {output.request_id: _sampled(output.outputs[0]) for output in self._engine.step()}, refusals

    def _add(self, key: str, submission: Submission) -> str:
        """Submit a row to vLLM, and return the id by which the workers know it."""
        sampling = SamplingParams(
            **submission.sampling, ignore_eos=True, detokenize=False, output_kind=RequestOutputKind.DELTA
        )
        lora = self._lora if submission.is_adapted else None
        return self._engine.add_request(key, _prompt(submission), sampling, lora_request=lora)

    def finish(self, keys: list[str]) -> list[tuple[Measured, ...]]:
        """Stop these rows. Returns for each what every worker saw of it."""
        self._engine.abort_request(keys)
        return list(zip(*self._workers("collect", [self._ids.pop(key) for key in keys]), strict=True))

    def switch_adapter(self, number: int, name: str, folder: str) -> set[tuple[float, ...]]:
        """Put this adapter in the last one's place. Returns the fingerprints of the matrices that are now there."""
        if self._lora:
            self._engine.remove_lora(self._lora.lora_int_id)
        # The prefix cache tells adapters apart by their names.
        self._lora = LoRARequest(name, number, folder)
        self._engine.add_lora(self._lora)
        return set().union(*self._workers("lora_fingerprints"))

    def embedding_corner(self, tokens: list[int], columns: int) -> list[float]:
        return self._workers("embedding_corner", tokens, columns)[0]

    def _workers(self, method: str, *arguments: Any) -> list[Any]:
        return self._engine.collective_rpc("call_steering", args=(method, *arguments))

    def _find_layout(self, model: str, block_count: int) -> StreamLayout:
        """The layout under which reading each block's stream and writing it back leaves the logits alone."""
        usual, layers = self._probe(block_count)
        errors = {}
        for layout in get_args(StreamLayout):
            self._workers("set_layout", layout, True)
            error = (self._probe(block_count)[0] - usual).norm() / (
                usual - usual.mean(dim=1, keepdim=True)
            ).norm()
            errors[layout] = error.nan_to_num(nan=torch.inf).item()
        print("The logits' relative error under each layout:", errors)
        best = min(errors, key=errors.__getitem__)
        if layers != block_count or errors[best] > LAYOUT_TOLERANCE:
            raise SteeringError(
                f"{model} cannot be steered on vLLM: its residual stream was not found between its blocks, or is not "
                "finite. Use the embedded engine."
            )
        return best

    def _probe(self, block_count: int) -> tuple[torch.Tensor, int]:
        """The logits of a few tokens, and how many blocks were seen to run."""
        tokens = list(range(40, 200, 20))
        order = Order(
            len(tokens), wanted=tuple(range(len(tokens))), layers=tuple(range(block_count)), logits=True
        )
        new = {"probe": Submission(tokens, order, {"max_tokens": 1, "temperature": 0}, False)}
        sampled, refusals = self.step(new, {})
        for reason in refusals.values():
            raise SteeringError(reason)
        while not sampled:
            sampled, _ = self.step({}, {})
        (parts,) = self.finish(["probe"])
        (logits,) = (part.logits for part in parts if part.logits is not None)
        return logits.float(), sum(len(part.states) for part in parts)


def _prompt(submission: Submission) -> TokensPrompt:
    """The row's prompt. An edited row gets a unique cache salt, since vLLM's prefix cache ignores edits.

    A row whose states or logits are read needs one too, since hooks do not run on cached tokens.
    """
    is_private = submission.order.edits or submission.order.wanted
    return TokensPrompt(
        prompt_token_ids=submission.tokens, **{"cache_salt": uuid4().hex} if is_private else {}
    )


def _sampled(output: Any) -> Sampled:
    (token,) = output.token_ids
    (logprobs,) = output.logprobs or [{}]
    return Sampled(token, {each: entry.logprob for each, entry in logprobs.items()})


def main() -> None:
    server = Server()
    with socket.socket(fileno=int(sys.argv[1])) as connection, connection.makefile("rwb") as stream:
        # A worker that held it open would hide this process's death from ours.
        connection.set_inheritable(False)
        while stream.peek(1):
            method, arguments = pickle.load(stream)
            try:
                answer = getattr(server, method)(*arguments)
            except Exception as error:
                traceback.print_exc()
                answer = SteeringError(" ".join(str(error).split()) or repr(error))
            pickle.dump(answer, stream)
            stream.flush()


if __name__ == "__main__":
    main()
