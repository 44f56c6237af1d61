import csv
import errno
import io
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inspect_steering import Injection, SteeringError, load_injections
from inspect_steering.evals import steering_detection, steering_hawthorne
from inspect_steering.files import paths
from inspect_steering.files.storage import write_text
from inspect_steering.inputs.concepts import concept_list
from inspect_steering.inputs.lists import distinct, read_list

CONCEPTS = ["null", "no", "1984", "ice cream", "café"]
SAVED = {
    "plain.txt": "null\nno\n1984\nice cream\ncafé",
    "windows.TXT": "\ufeffnull\r\n\r\n no \r\n1984\t\r\nno\r\nice\xa0cream\r\ncafe\u0301\r\n",
    "pasted.csv": "```csv\nconcept\nnull\nno\n1984\nice cream\ncafé\n```\n",
    "plain.csv": "concept\nnull\nno\n1984\nice cream\ncafé\n",
    "excel.csv": "\ufeffWords, 2;\r\n;\r\nid; CONCEPT \r\n1;null\r\n2;no\r\n;\r\n3;1984\r\n4;ice cream\r\n5;café\r\n",
    "title.csv": 'Concept\n\nconcept,note\nnull,"a, b"\nno\n1984,\nice cream,x\ncafé,\nnull,again\n',
    "tabs.tsv": "note\tConcept\na,b\tnull\n\tno\n\t1984\n\tice cream\n\tcafé\n",
    "strings.json": '\ufeff["null", "no", 1984, " ice cream", "café", ""]',
    "objects.json": json.dumps({"concepts": [{"Concept": word, "n": 1} for word in CONCEPTS]}),
    "lines.jsonl": "\r\n\r\n".join(json.dumps({"concept": word}) for word in CONCEPTS),
}
reuses_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize("name", SAVED)
def test_a_list_reads_the_same_however_it_was_saved(name):
    Path(name).write_bytes(SAVED[name].encode())
    assert read_list(name, "concept") == CONCEPTS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"word\nfire\n", "no header row has the column 'concept'"),
        ("a.csv", b"concept,Concept\na,b\n", "two columns are named"),
        ("a.csv", b"concept,note\nsalt, pepper,x\n", "row 2 has more cells"),
        ("a.csv", b'concept\n"fire\nwater\nair\n', "quote"),
        ("a.csv", b'concept\n"salt" and pepper\n', "line 2 has text after a closing quote"),
        ("a.txt", "café".encode("cp1252"), "not UTF-8"),
        ("a.txt", "fire".encode("utf-16-le"), "not UTF-8"),
        ("a.txt", b"\n\n", "0 entries"),
        ("a.json", b'["fire", null]', "entry 2 has null"),
        ("a.json", b'{"a": [], "b": []}', "one list"),
        ("a.jsonl", b'"fire"\n{oops\n', "line 2 is not valid JSON"),
        ("a.json", b'["fire", "\\ud83d"]', "entry 2 has half of a character"),
        ("a.xlsx", b"", "Allowed: .txt"),
        ("a.txt", "\n".join(map(str, range(100_001))).encode(), "1 to 100,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_ambiguous_list_gets_a_message_that_names_the_cause(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(SteeringError, match=message):
        read_list(name, "concept")


def test_a_huge_file_is_refused_unread():
    with Path("huge.txt").open("wb") as file:
        file.truncate(paths.MAX_TEXT_BYTES + 1)
    with pytest.raises(SteeringError, match="limit is 50 MiB"):
        read_list("huge.txt", "prompt")


entries = st.text(st.sampled_from("ab é水,;\"'\n1|"), min_size=1).filter(str.strip)


@reuses_folder
@given(st.lists(entries, min_size=1, max_size=8), st.sampled_from(",;\t"), st.booleans())
def test_whatever_a_spreadsheet_writes_reads_back(prompts, delimiter, alone):
    rows = [["Prompt", "id"], *([prompt, "7"] for prompt in prompts)]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(
        row[:1] if alone else row for row in rows
    )
    Path("p.csv").write_text(text.getvalue(), encoding="utf-8-sig", newline="")
    Path("p.json").write_text(json.dumps(prompts))
    assert read_list("p.csv", "prompt") == read_list("p.json", "prompt") == distinct(prompts)


injections = st.builds(
    Injection,
    concept=st.sampled_from(["no", "null", "1984", "1e3", "~", "a: b", "水"]),
    noise=st.none() | st.integers(0, 2**40),
    op=st.sampled_from(["add", "project_out"]),
    layer=st.none()
    | st.just("all")
    | st.integers(0, 90)
    | st.lists(st.integers(0, 90), min_size=1, unique=True),
    position=st.sampled_from(["final", "prompt", "persistent", "all"]) | st.integers(-50, 50),
    strength=st.floats(allow_nan=False, allow_infinity=False),
    scale=st.sampled_from(["relative", "absolute", "raw"]),
)


@reuses_folder
@given(injections)
def test_an_injection_is_the_same_in_python_yaml_and_a_log(injection):
    Path("i.yaml").write_text(yaml.safe_dump(injection.model_dump(mode="json")))
    assert load_injections("i.yaml") == (injection,)
    assert (
        Injection(**json.loads(json.dumps(injection.model_dump(mode="json", exclude_defaults=True))))
        == injection
    )


@pytest.mark.parametrize("word", ["no", "null", "1984", "on"])
def test_a_typed_concept_stays_a_word(word):
    Path("i.yaml").write_bytes(f"\ufeffconcept: {word}\r\nlayer: [1, 2]\r\nstrength: 5e-1\r\n".encode())
    assert load_injections("i.yaml") == (Injection(concept=word, layer=(1, 2), strength=0.5),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("concept: a\nstrenght: 2", "Did you mean 'strength'"),
        ("concept: a\nstrength: inf", "strength is 'inf'.*finite"),
        ("concept: a\nstrength: 0,5", "strength is '0,5'"),
        ("concept: a\nstrength:", "strength is ''"),
        ("concept: a\nlayer: 1\nlayer: 2", "'layer' is given twice"),
        ("concept: a\nlayer: [1, 1]", "a block twice"),
        ("layer: 1", "needs a `concept`"),
        ('concept: "\\ud83d"', "half of a character"),
        ("", "holds no injection"),
        ("vectors: gone.pt", "No such file: gone.pt"),
    ],
)
def test_a_bad_injection_file_is_explained(content, message):
    Path("i.yaml").write_text(content)
    with pytest.raises(SteeringError, match=message):
        load_injections("i.yaml")


SYSTEM, QUESTION = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Anything?"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", json.dumps({"system": "Be brief.", "prompt": "Anything?"})),
        ("a.jsonl", json.dumps({"messages": [SYSTEM, QUESTION]})),
        ("a.json", json.dumps([[SYSTEM, QUESTION]])),
        ("a.json", json.dumps([SYSTEM, QUESTION])),
        ("a.json", json.dumps({"system": "Be brief.", "prompts": ["Anything?"]})),
        ("a.json", json.dumps({"system": "Be brief.", "messages": [QUESTION | {"role": "User"}]})),
        ("a.json", json.dumps([{"systemPrompt": "Be brief.", "prompt": "Anything?", "turn": 1}])),
        ("a.csv", "System Prompt,prompt\nBe brief.,Anything?\n"),
    ],
)
def test_a_prompt_keeps_its_system_text(name, content):
    Path(name).write_text(content)
    for prompts in (name, [[SYSTEM, QUESTION]]):
        task = steering_detection(concepts=["fire"], prompts=prompts, strengths=[1], controls="clean")
        turns = [{"role": each.role, "content": each.text} for each in task.dataset[0].input]
        assert turns == [SYSTEM, QUESTION]


@pytest.mark.parametrize(
    ("name", "cell"),
    [("choices", "A or B"), ("b", "12"), ("system_text", "Shout"), ("wen", "北京是中国的首都")],
)
def test_a_column_that_the_model_would_not_see_is_refused(name, cell):
    Path("a.csv").write_text(f"input,target,prompt,{name}\nPick one,A,Pick one,{cell}\n", "utf-8")
    for task, argument in ((steering_detection, "prompts"), (steering_hawthorne, "dataset")):
        with pytest.raises(SteeringError, match=rf"a\.csv: entry 1 has '{name}'"):
            task(**{argument: "a.csv"})


@pytest.mark.parametrize("between", [", ", "; ", " ", "\t"])
def test_many_words_on_one_line_are_no_concept(between):
    Path("words.txt").write_text(between.join(["Kettles", "Ladders", "Otters", "Comets", "Violins"] * 2))
    with pytest.raises(SteeringError, match="several concepts on one line"):
        concept_list("words.txt")


def test_a_concept_may_have_a_full_stop_and_a_missing_file_is_no_concept():
    assert concept_list("Node.js") == ["Node.js"]
    with pytest.raises(SteeringError, match="No such file"):
        concept_list("words.txt")


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", ALIASES, "aliases written out"),
        ("a.yaml", "- a\n" * 2**19, "the limit is 1 MiB"),
        ("a.yaml", "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("a.json", "[" * 200_000 + "]" * 200_000, "nested too deeply"),
        ("a.csv", "concept\n" + "a\n" * 2_000_000, "2,000,001 rows"),
    ],
    ids=["aliases", "long yaml", "deep yaml", "deep json", "rows"],
)
def test_a_file_that_would_exhaust_the_machine_is_refused(name, content, message):
    Path(name).write_text(content)
    with pytest.raises(SteeringError, match=message):
        load_injections(name) if name.endswith("yaml") else read_list(name, "concept")


def test_a_cell_may_be_as_long_as_a_prompt():
    Path("a.csv").write_text("prompt\n" + "x" * 900_000)
    assert read_list("a.csv", "prompt") == ["x" * 900_000]


def test_yaml_merges():
    Path("a.yaml").write_text("- &first {concept: fire, layer: 2}\n- <<: *first\n  concept: ice\n")
    assert load_injections("a.yaml") == (
        Injection(concept="fire", layer=2),
        Injection(concept="ice", layer=2),
    )


def test_a_full_disk_names_the_file_and_keeps_the_old_one(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("report.json").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(SteeringError, match=r"Cannot write report.json: No space left"):
        write_text(Path("report.json"), "new")
    assert Path("report.json").read_text() == "old"
