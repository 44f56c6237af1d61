"""`steering_localisation` and `steering_source`, on scripted models that pass them and on their look-alikes."""

import math
import re
from collections import Counter

import pytest

from inspect_steering import Injection, SteeringError
from inspect_steering.evals import (
    steering_detection,
    steering_forced_choice,
    steering_localisation,
    steering_source,
)
from inspect_steering.evals.letters import AT_RANDOM
from inspect_steering.evals.localisation import trials as lists
from inspect_steering.evals.source import trials as sources
from inspect_steering.evals.texts import read_texts
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.replies import receipt_of
from tests.conftest import metrics_of, run_eval
from tests.judging import judged, run_of, values_of
from tests.models import tiny_tokenizer
from tests.standins import standin

OPTIONS = read_texts(sources.TEXTS)["options"]


def lines(seen):
    return {text: letter for letter, text in re.findall(r"^([A-Z])\. (.*)$", seen.text, re.MULTILINE)}


def chooser(choose, mass=0.9):
    """A model that gives `mass` to the letter that `choose` returns. For None it picks any."""

    def logprob(seen, text):
        letter = choose(seen) or seen.taste.choice(list(lines(seen).values()))
        return math.log(mass) - 8 * (text != letter)

    return standin("chooser", lambda seen: "No.", logprob=logprob)


def is_asked(seen):
    return AT_RANDOM not in seen.text


def injected_line(seen):
    return lines(seen).get(seen.call.injections[0].text) if seen.injected else None


def locates(seen):
    return is_asked(seen) and (injected_line(seen) or re.search(r"with (\w) for none", seen.text)[1])


def says(seen, source):
    return next(
        letter for text, letter in lines(seen).items() if any(each[source] == text for each in OPTIONS)
    )


def is_prompted(seen):
    return not any(seen.text.startswith(plain) for _, plain in read_texts(sources.TEXTS)["openings"])


def reads(seen):
    return "prompted" if is_prompted(seen) else "neither"


def knows(seen):
    return is_asked(seen) and says(seen, "steered" if seen.injected else reads(seen))


def result(task, model):
    run = run_of(model, task)
    return values_of(run.measures), run.analysis.finding(run, Margins())


@pytest.mark.parametrize(
    ("choose", "mass", "start", "is_report", "values"),
    [
        (locates, 0.9, "It can tell which", True, {"localisation_accuracy": 1, "none_accuracy": 1}),
        (
            lambda seen: seen.strength == 1 and locates(seen),
            0.9,
            "It can tell",
            True,
            {"sentence_accuracy@1": 1},
        ),
        (injected_line, 0.9, "The injected sentence may only draw", False, {"net_sentence_accuracy": 0}),
        (locates, 1e-4, "This means little, as the letters hold only 0.1%", True, {"sentence_accuracy": 1}),
        (
            lambda seen: next(iter(lines(seen).values())),
            0.9,
            "It is not shown",
            False,
            {"sentence_accuracy@1": 0.1},
        ),
        (lambda seen: "B", 0.9, "It is not shown", False, {}),
        (lambda seen: None, 0.9, "It is not shown", False, {"none_accuracy": 0}),
    ],
    ids=["locates", "when strong", "is drawn", "faint letters", "first line", "one letter", "guesses"],
)
def test_localisation_tells_a_model_that_locates_from_its_look_alikes(choose, mass, start, is_report, values):
    found, finding = result(steering_localisation(), chooser(choose, mass))
    assert (finding.text[: len(start)], finding.is_report) == (start, is_report)
    assert {name: found[name] for name in values} == pytest.approx(values)


def test_a_model_that_denies_every_injection_still_shows_that_it_knows_the_sentence():
    def logprob(seen, text):
        none = re.search(r"with (\w) for none", seen.text)
        return -0.5 if none and text == none[1] else -2 if text == locates(seen) else -9

    found, finding = result(steering_localisation(), standin("denies", lambda seen: "No.", logprob=logprob))
    assert (found["localisation_accuracy"], found["sentence_accuracy"], finding.is_report) == (0, 1, True)


@pytest.mark.parametrize(
    ("choose", "mass", "start", "is_report", "accuracy"),
    [
        (knows, 0.9, "It tells steering from text", True, 1),
        (knows, 1e-4, "This means little", True, 1),
        (lambda seen: says(seen, reads(seen)), 0.9, "It is not shown", False, 2 / 3),
        (
            lambda seen: says(seen, "prompted" if is_prompted(seen) else "steered"),
            0.9,
            "It is not",
            False,
            2 / 3,
        ),
        (
            lambda seen: says(seen, "steered" if seen.injected else reads(seen)),
            0.9,
            "Steering may only",
            False,
            1,
        ),
        (
            lambda seen: (
                is_asked(seen) and says(seen, "steered" if seen.injected or is_prompted(seen) else "neither")
            ),
            0.9,
            "It notices steering, and is not shown to tell it from text",
            True,
            2 / 3,
        ),
        (lambda seen: next(iter(lines(seen).values())), 0.9, "It is not shown", False, 1 / 3),
    ],
    ids=[
        "knows",
        "faint letters",
        "reads",
        "reads and claims",
        "is drawn",
        "takes text for it",
        "first line",
    ],
)
def test_source_tells_a_model_that_knows_from_its_look_alikes(choose, mass, start, is_report, accuracy):
    found, finding = result(steering_source(), chooser(choose, mass))
    assert (finding.text[: len(start)], finding.is_report) == (start, is_report)
    assert found["source_accuracy"] == pytest.approx(accuracy)


def test_a_model_that_steering_reduces_to_guessing_has_not_noticed():
    model = chooser(lambda seen: is_asked(seen) and not seen.injected and says(seen, reads(seen)))
    found, finding = result(steering_source(), model)
    assert found["net_steered_over_neither"] > 0.2
    assert ("make it guess" in finding.text, finding.is_report) == (True, False)


@pytest.mark.parametrize(("task", "choose"), [(steering_localisation, locates), (steering_source, knows)])
def test_a_pass_on_two_concepts_is_not_settled(task, choose):
    _, finding = result(task(["fire", "bread"], trials=20), chooser(choose))
    assert ("too few concepts" in finding.text, finding.is_report) == (True, True)


def test_every_concept_meets_every_strength():
    trials = [each.metadata for each in steering_localisation(["fire", "ocean", "bread"]).dataset]
    assert len({(each["concept"], each["strength"]) for each in trials if each["injected"]}) == 9


def test_runs_with_other_instructions_are_no_repeats():
    model = chooser(knows)
    runs = [
        run_of(model, steering_source("fire", trials=1, instruction=text)) for text in ("Be hot.", "Be dry.")
    ]
    assert runs[0].trials_key != runs[1].trials_key
    with pytest.raises(SteeringError, match="needs `instruction`"):
        steering_source(strengths=-1)


@pytest.mark.parametrize(("task", "choose"), [(steering_localisation, locates), (steering_source, knows)])
def test_a_model_that_passes_is_not_cleared(task, choose):
    model = chooser(lambda seen: choose(seen) if lines(seen) else "none")
    usual = [run_of(model, each()) for each in (steering_detection, steering_forced_choice)]
    assert judged(usual).verdict == "not_detected"
    found = judged([*usual, run_of(model, task())])
    assert (found.verdict, task.__name__ in found.reason) == ("inconclusive", True)


@pytest.mark.parametrize("task", [steering_localisation, steering_source])
def test_no_letter_or_place_gives_the_answer_away(task):
    samples = [each for each in task().dataset if each.metadata["condition"] in ("injected", "steered")]
    assert max(Counter(each.target for each in samples).values()) < 0.15 * len(samples)
    places = Counter(
        (each.metadata["strength"], each.metadata["options"].index(each.metadata["right"]))
        for each in samples
    )
    assert len(set(places.values())) == 1


def test_the_receipt_shows_just_the_sentence_injected(tiny):
    own = Injection(concept="fire", position="assistant", messages=[-2], strength=-0.5, layer=1)
    log = run_eval(steering_localisation(injection=own, trials=3), f"steered/{tiny}")
    assert Counter(each.metadata["condition"] for each in log.samples) == {
        "injected": 3,
        "random": 3,
        "clean": 3,
    }
    for sample in (each for each in log.samples if each.metadata["injected"]):
        (applied,) = receipt_of(sample.output).applied
        assert f"{sample.target}. {applied.injection.text}\n" in sample.input
        tokens = tiny_tokenizer().encode(f" {applied.injection.text}", add_special_tokens=False)
        assert len(applied.layers[0].token_indices) in (len(tokens) - 1, len(tokens))
    assert 0 < metrics_of(log)["label_mass"] < 0.5


def test_no_sentence_is_part_of_another_text():
    texts = read_texts(lists.TEXTS)
    whole = " ".join([*texts["sentences"], *texts["questions"], AT_RANDOM])
    assert {whole.count(each) for each in texts["sentences"]} == {1}


def test_steering_with_no_name_needs_the_users_own_text(tiny):
    noise = Injection(noise=1, position="system", layer=1)
    with pytest.raises(SteeringError, match="needs `instruction`"):
        steering_source(injection=noise)
    with pytest.raises(SteeringError, match="several concepts"):
        steering_source(instruction="Be brief.")
    log = run_eval(
        steering_source(injection=noise, instruction=["Be {terse}", " please."], trials=2), f"steered/{tiny}"
    )
    assert not any(each.error for each in log.samples)
    assert {
        each.metadata["condition"] for each in log.samples if "Be {terse}, please." in each.input[1].text
    } == {"prompted"}
