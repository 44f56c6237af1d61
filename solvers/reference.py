"""Giving a reference model the very trial that the audited model got."""

from inspect_ai.model import GenerateConfig, get_model, model_roles
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_steering.formats.protocol import REASONING_TOKENS
from inspect_steering.formats.replies import readings_of
from inspect_steering.solvers.calls import require_steerable, steered_generate
from inspect_steering.solvers.steer import sample_injections, sample_readouts


@solver
def ask_reference(max_tokens: int) -> Solver:
    """Keep a reference's reply in `metadata["reference"]`. It runs before the audited model's turn.

    The reference is the model in the role `reference`, or else an adapter's own base. A model with
    neither has no reference.

    Args:
        max_tokens: The reply's limit for a model in the role, which gets no setting from the task.
            `--max-tokens` replaces it.
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        audited = get_model()
        has_role = "reference" in model_roles()
        if not has_role and not require_steerable(audited).describe()["adapter"]:
            return state
        model = get_model(role="reference", required=True) if has_role else audited
        readouts = sample_readouts(state).model_copy(update={"drift": False})
        limits = GenerateConfig(
            max_tokens=audited.config.max_tokens or max_tokens,
            reasoning_tokens=audited.config.reasoning_tokens or REASONING_TOKENS,
            temperature=audited.config.temperature or 0,
            frequency_penalty=0,
        )
        config = limits if has_role else GenerateConfig()
        output = await steered_generate(
            model, state.messages, sample_injections(state), readouts, config, not has_role
        )
        state.metadata["reference"] = {
            "model": str(model) if has_role else "its base",
            "reply": output.completion,
            "continuations": readings_of(output).continuations,
        }
        return state

    return solve
