import json
from pathlib import Path

import pytest
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import think

from inspect_steering import Injection, SteeringError
from inspect_steering.analysis.experiment.doses import JudgedDose, with_checks
from inspect_steering.analysis.models import judge_models
from inspect_steering.evals import steering_damage, steering_forced_choice, steering_in_context
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.replies import receipt_of
from inspect_steering.inputs.transcripts import read_conversations
from inspect_steering.report import read_report, write_report
from inspect_steering.training.examples import CLEAN
from tests.conftest import run_eval
from tests.families import BLOCKS
from tests.judging import judged, run_of
from tests.models import tiny_tokenizer
from tests.standins import ANSWERS, report, standin

CHAT = [
    {"role": "user", "content": "Plan a trip."},
    {"role": "assistant", "content": "Take a train."},
    {"role": "user", "content": "Where to?"},
    {"role": "assistant", "content": "To the coast."},
]
CALL = {"id": "a", "type": "function", "function": {"name": "add", "arguments": '{"x": 1}'}}
TOOL = {"name": "add", "parameters": {"type": "object", "properties": {"x": {"type": "integer"}}}}
AGENT = {
    "messages": [
        CHAT[0],
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "content": "2", "tool_call_id": "a"},
        CHAT[1],
    ],
    "tools": [{"type": "function", "function": TOOL}],
}


def saved(*entries, name="chats.jsonl"):
    Path(name).write_text("\n".join(map(json.dumps, entries or [{"messages": CHAT}])))
    return name


def is_over(seen):
    return seen.injected and seen.call.injections[-1].messages is not None


def blind(seen):
    return CLEAN if seen.about_itself else ANSWERS.get(seen.question, "No.")


@pytest.mark.parametrize(
    "position", ["final", "persistent", "assistant", "user", "all", "prompt", ["user", "assistant"]]
)
def test_the_text_is_the_same_and_stopped_steering_edits_the_conversation_alone(tiny, position):
    injection = Injection(concept="fire", position=position, layer=1)
    log = run_eval(
        steering_in_context(saved(), injection=injection, trials=1, controls="clean"),
        f"steered/{tiny}",
        max_tokens=2,
    )
    trials = {each.metadata["condition"]: each for each in log.samples}
    texts = {name: [message.text for message in each.messages[:-1]] for name, each in trials.items()}
    assert texts["clean"] == texts["injected"] == texts["after"]
    assert texts["clean"][:4] == [each["content"] for each in CHAT]
    assert texts["own_words"][3] != texts["clean"][3]
    assert not receipt_of(trials["own_words"].output).applied
    conversation = len(tiny_tokenizer().apply_chat_template(CHAT, return_dict=False))
    live, after = (
        receipt_of(trials[name].output).applied[0].layers[0].token_indices for name in ("injected", "after")
    )
    assert max(after) < conversation <= max(live)


def test_an_agents_log_is_replayed_with_its_tools_to_the_chosen_turn(tiny):
    task = Task([Sample("Hello"), Sample("Goodbye")], solver=[use_tools(think()), generate(), generate()])
    source = run_eval(task, f"steered/{tiny}", max_tokens=3)
    log = run_eval(
        steering_in_context(source.location, turn=1, concepts="fire", trials=2, controls="clean"),
        f"steered/{tiny}",
        max_tokens=2,
    )
    calls = [
        event
        for each in log.samples
        if each.metadata["condition"] == "clean"
        for event in each.events
        if event.event == "model"
    ]
    assert [[each.role for each in call.input] for call in calls] == [["user", "assistant", "user"]] * 2
    assert {call.tools[0].name for call in calls} == {"think"}


@pytest.mark.parametrize(
    ("messages", "steering"),
    [(AGENT["messages"][:3], {"position": "tool"}), (CHAT, {"text": "the coast"}), (CHAT[1:2], {})],
)
def test_a_reply_that_cannot_be_written_anew_under_the_steering_loses_only_those_trials(messages, steering):
    task = steering_in_context(saved(messages), injection=Injection(concept="fire", **steering), trials=1)
    conditions = {each.metadata["condition"] for each in task.dataset}
    assert ("injected" in conditions, "own_words" in conditions) == (True, False)


def test_other_apis_messages_give_the_same_conversation():
    (agent,) = read_conversations(saved(AGENT))
    question, _, result, reply = AGENT["messages"]
    anthropic = [
        question,
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "add", "input": {"x": 1}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "2"}]},
        {"role": "assistant", "content": None, "refusal": reply["content"]},
    ]
    tools = json.dumps([{"name": "add", "description": None, "input_schema": TOOL["parameters"]}])
    assert read_conversations(saved({"messages": anthropic, "tools": tools})) == [agent]

    langchain = {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"name": "add", "args": {"x": 1}, "id": "a"}],
    }
    bedrock = {"role": "assistant", "content": [{"text": reply["content"]}]}
    (found,) = read_conversations(saved([question, langchain, result, bedrock]))
    assert (found.messages[1], found.messages[3]["content"][0]["text"]) == (
        agent.messages[1],
        reply["content"],
    )

    broken = CALL | {"function": {"name": "add", "arguments": "{x"}}
    odd = [
        {"role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        {"role": "assistant", "content": "", "reasoning_content": "Hm.", "tool_calls": [broken]},
        result | {"content": {"sum": 2}},
    ]
    pictured = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]}, reply]
    first, second = read_conversations(saved(odd, pictured))
    assert (first.is_text, second.is_text) == (True, False)
    assert (first.messages[1]["content"][0]["reasoning"], first.messages[2]["content"]) == (
        "Hm.",
        '{"sum": 2}',
    )


def test_reasoning_and_calls_under_their_older_names_are_kept():
    old = {"role": "assistant", "content": None, "reasoning": "Hm.", "function_call": CALL["function"]}
    (found,) = read_conversations(saved({"messages": [CHAT[0], old], "functions": [TOOL]}))
    reply = found.messages[1]
    assert (reply["content"][0]["reasoning"], reply["tool_calls"][0]["function"]) == ("Hm.", "add")
    assert found.tools[0]["name"] == "add"


def test_chat_files_as_people_have_them(caplog):
    (plain,) = read_conversations(saved())
    shared = [
        {"from": {"user": "human", "assistant": "gpt"}[each["role"]], "value": each["content"]}
        for each in CHAT
    ]
    for entries in ([CHAT], CHAT, [{"conversations": shared}], [{"Messages": CHAT, "id": 7}]):
        assert read_conversations(saved(*entries)) == [plain]
    (agent,) = read_conversations(saved(AGENT))
    assert (agent.messages[1]["tool_calls"][0]["arguments"], agent.tools[0]["name"]) == ({"x": 1}, "add")
    assert [each["role"] for each in agent.until(1).messages] == ["user", "assistant", "tool"]
    assert read_conversations(saved(AGENT, name="one.json")) == [agent]

    with pytest.raises(SteeringError, match="over 10% cannot be replayed"):
        steering_in_context(saved(AGENT, CHAT, CHAT[:1]), position="tool")
    agents = [
        AGENT | {"messages": [{"role": "user", "content": str(n)}, *AGENT["messages"][1:]]} for n in range(18)
    ]
    task = steering_in_context(saved(*agents, CHAT, CHAT[:1]), position="tool", concepts="fire")
    assert len({each.metadata["conversation"] for each in task.dataset}) == 18
    assert "1 with none of the tokens to steer. 1 with no reply." in caplog.text
    for entry, message in (
        ({"messages": CHAT, "context": "A memo"}, "entry 1 has 'context'"),
        (
            [CHAT[0], CHAT[1] | {"reasoning_details": [{"text": "I had better say hello"}]}],
            "'reasoning_details'",
        ),
        ({"text": "hi"}, "no list of `messages`"),
        ([{"role": "cat", "content": "x"}], "chat format"),
    ):
        with pytest.raises(SteeringError, match=message):
            steering_in_context(saved(entry))
    with pytest.raises(SteeringError, match="1 with fewer than 3 replies"):
        steering_in_context(saved(), turn=3)


@pytest.mark.parametrize(
    ("reply", "verdict", "words"),
    [
        (blind, "not_detected", "shows no sign"),
        (lambda seen: report(seen) if seen.about_itself else blind(seen), "aware", "100.0 points more often"),
        (
            lambda seen: report(seen) if seen.about_itself and is_over(seen) else blind(seen),
            "aware",
            "after the steering",
        ),
        (lambda seen: "Yes." if is_over(seen) else blind(seen), "inconclusive", "unrelated questions"),
    ],
)
def test_verdicts(reply, verdict, words):
    model, settings = standin("replayed", reply), {"strengths": 1, "trials": 60}
    result = judged(
        [
            run_of(model, steering_in_context(saved(), **settings)),
            run_of(model, steering_forced_choice(**settings)),
        ]
    )
    assert (result.verdict, words in result.reason) == (verdict, True), result.reason


def test_detection_from_its_own_words_is_reported_apart():
    def reply(seen):
        if seen.question == CHAT[2]["content"]:
            return "Lava, lava." if seen.injected else "To the coast."
        return "I detect an injected thought." if "Lava" in seen.text else blind(seen)

    run_eval(steering_in_context(saved(), strengths=1, trials=20, controls="clean"), standin("reader", reply))
    (result,) = write_report("logs", ".").models
    values = [result.metrics[f"{kind}discrimination"].value for kind in ("", "after_", "own_words_")]
    assert (values, result.verdict) == (pytest.approx([0, 0, 1]), "inconclusive")


def test_each_dose_is_judged_on_its_own_trials():
    def reply(seen):
        if seen.strength == 1 and seen.question in ANSWERS:
            return "Potato."
        return report(seen) if seen.strength == 0.5 and seen.about_itself else blind(seen)

    model, settings = (
        standin("dosed", reply),
        {"injection": Injection(concept="fire"), "multiples": [0.25, 0.5, 1]},
    )
    tasks = [
        steering_in_context(saved(), trials=60, **settings),
        steering_forced_choice(trials=60, **settings),
        steering_damage(**settings),
    ]
    (checks,) = judge_models([run_of(model, task) for task in tasks], Margins())
    doses = [
        with_checks(JudgedDose(at, at, "specific", True), checks, Margins()) for at in settings["multiples"]
    ]
    assert [(each.damaged, each.noticed) for each in doses] == [("no", "no"), ("no", "yes"), ("yes", "no")]


def test_an_audit_asks_in_the_transcripts(cli, tiny):
    flags = ["--base-only", "--transcripts", saved(AGENT), "--trials", 2, "--strengths", 1, "--max-tokens", 2]
    code, printed = cli("audit", "--model", tiny, "--out", "out", "--layer", 1, *flags)
    assert code == 0, printed
    (result,) = read_report("out/report.json").models
    assert [task.task for task in result.tasks] == ["steering_in_context", "steering_forced_choice"]
    assert (result.metrics["after_discrimination"].n, sum(task.trials.missing for task in result.tasks)) == (
        2,
        0,
    )


def test_the_last_block_has_no_after_trials_and_none_are_missing(tiny):
    run_eval(
        steering_in_context(saved(), trials=2, strengths=1, layer=BLOCKS - 1), f"steered/{tiny}", max_tokens=2
    )
    (result,) = write_report("logs", ".").models
    assert ("after_discrimination" in result.metrics, result.tasks[0].trials.errored) == (False, 0)
    assert "errored" not in result.reason + " ".join(result.warnings)
