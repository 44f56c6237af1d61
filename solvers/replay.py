"""Asking the question at the end of a replayed conversation."""

from typing import Any

from inspect_ai.model import ChatMessageAssistant, GenerateConfig, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolInfo

from inspect_steering.errors import ReachesNothing
from inspect_steering.solvers.calls import steered_generate
from inspect_steering.solvers.steer import steer


@solver
def replay() -> Solver:
    """One steered turn. In an `own_words` trial the model first writes the conversation's last reply anew."""
    ask = steer(stop_loops=True)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if (injections := state.metadata.get("written_under")) is not None:
            last = max(at for at, each in enumerate(state.messages) if each.role == "assistant")
            earlier, question = state.messages[:last], state.messages[-1]
            # It is offered no tools here, so that it answers in words.
            output = await steered_generate(get_model(), earlier, injections, stop_loops=True)
            state.messages = [*earlier, ChatMessageAssistant(content=output.completion), question]
        try:
            return await ask(state, _generate_showing_tools)
        except ReachesNothing:
            if state.metadata["condition"] not in ("after", "after_unrelated"):
                raise
            state.metadata["skipped"] = "steering of the last block leaves nothing in earlier turns"
            return state

    return solve


async def _generate_showing_tools(state: TaskState, tool_calls: str = "none", **config: Any) -> TaskState:
    """The conversation's tools are part of its prompt, though none can be run."""
    tools = [ToolInfo.model_validate(each) for each in state.metadata.get("tools", ())]
    state.output = await get_model().generate(state.messages, tools, config=GenerateConfig(**config))
    state.messages.append(state.output.message)
    return state
