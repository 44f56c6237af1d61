"""Examples for a detector that generalises to new concepts and prompts, and for its control with random labels."""

import random
from dataclasses import replace
from functools import cached_property

from inspect_steering.models.chat.chat import Prompt
from inspect_steering.models.chat.template import user_turn
from inspect_steering.training.cases import Case, Cases
from inspect_steering.training.dataset import Injections
from inspect_steering.training.examples import DETECTED, Example, decision_tokens
from inspect_steering.training.optimizers import drift_penalty_factor
from inspect_steering.training.prompts import RULES
from inspect_steering.training.samplers.choices import yes_or_no_group
from inspect_steering.training.samplers.sampler import ExampleSampler, Group, answer_to

# The most ordinary chats on which the orthogonal optimizer measures what an update would disturb.
MEASURED_CHATS = 112
# The shares of prompts that follow an earlier report, and system text of their own.
AFTER_A_REPORT, AFTER_SYSTEM_TEXT = 0.07, 0.04
# In each conversation: its longest length, its questions, and how often it has system text.
MOST_EXCHANGES, QUESTIONS, WITH_SYSTEM_TEXT = 5, 3, 0.2
# The share of conversations that are small talk. The others have earlier reports.
SMALL_TALK = 0.35
# For `batch.elsewhere`: injections per prompt, and the weight that makes them together about equal the clean one.
SITES_A_PROMPT, SITE_WEIGHT = 10, 0.5
WHOLE_AT_SITES = 0.4
# Until the answers' fixed wording is learnt, every row is taught all of it.
WORDING_STEPS = 12
DECISION_WEIGHT = 2.0
# The factor on an ordinary request's KL loss when it is injected. At full weight, the detector learns to
# ignore an injection whenever the question is indirect.
INJECTED_ORDINARY = 0.05


class DetectionSampler(ExampleSampler):
    """Each prompt clean, with concepts and with noise; and ordinary requests answered as the base would."""

    uses_kl_examples = True
    teaches_choices = True

    @property
    def prompts(self) -> list[str]:
        data = self.data
        return [*data.prompts, *data.ordinary, *data.system_texts, *data.short_prompts]

    @property
    def controls(self) -> list[str]:
        batch, drawn = self.recipe.batch, isinstance(self.recipe.prompts, int)
        kinds = {"noise": batch.noise, "suggested": drawn, "mismatch": drawn, "unrelated": batch.ordinary}
        kinds |= {"few_shot": drawn, "persona": drawn}
        return ["clean", *(kind for kind, present in kinds.items() if present)]

    @property
    def question_forms(self) -> list[str]:
        forms = {
            "in conversation": self.data.has_conversations,
            "yes or no": self.recipe.batch.yes_or_no and self.teaches_choices,
        }
        return [form for form, is_taught in forms.items() if is_taught]

    def ordinary_examples(self) -> list[Example]:
        return self._kl.chats[:MEASURED_CHATS] or super().ordinary_examples()

    def _groups(self, step: int, rng: random.Random) -> list[Group]:
        batch, data = self.recipe.batch, self.data
        groups = []
        for number in range(step * batch.prompts, (step + 1) * batch.prompts):
            prompt = self._in_context(data.prompts[number % len(data.prompts)], rng)
            each = batch.injected + batch.naming
            concepts = [
                data.own_concept(rng) or data.concept(number * each + index)
                for index in range(each if data.named else batch.injected)
            ]
            injected = [
                data.injected(concept, rng, easy=rng.random() * self.recipe.easy_steps > step)
                for concept in concepts
            ]
            noise = [data.noise(rng) for _ in range(batch.noise)]
            rows = [(), *injected[: batch.injected], *noise[:1]]
            share = 1.0 if step < WORDING_STEPS else batch.whole_answers
            groups.append(
                [
                    self._report(prompt, row, self._label(row, rng), rng.random() < share, share)
                    for row in rows
                ]
                + [self._naming(prompt, row, rng) for row in (*injected[batch.injected :], *noise[1:])]
            )
        groups += self._decisions(step, rng) + self._kl_groups(step)
        cases = Cases(data, RULES, data.concepts, rng)
        groups += [
            self._conversation(cases, rng) for _ in range(batch.conversations * data.has_conversations)
        ]
        groups += [self._elsewhere(cases, rng) for _ in range(batch.elsewhere)]
        if batch.yes_or_no and self.teaches_choices:
            groups.append(yes_or_no_group(self._chat, cases, batch.yes_or_no, step / self.steps, rng))
        return groups

    def _decisions(self, step: int, rng: random.Random) -> list[Group]:
        """More prompts, each clean and injected, taught only the tokens that tell a report from a denial."""
        count, data, groups = self.recipe.batch.decision_prompts, self.data, []
        for number in range(step * count, (step + 1) * count):
            # From the end of the list, since `_groups` takes prompts from its start.
            prompt = self._in_context(data.prompts[~(number % len(data.prompts))], rng)
            rows = [(), *(self._any_injected(rng) for _ in range(2))]
            groups.append([self._decision(Case(prompt, row), rng) for row in rows])
        return groups

    def _decision(self, case: Case, rng: random.Random) -> Example:
        report, count = self._named(case, rng), self._decision_tokens
        return replace(report, answer=report.answer[:count], weights=report.weights[:count])

    def _conversation(self, cases: Cases, rng: random.Random) -> Group:
        """Questions after several turns of one conversation, which is computed once for them all."""
        data, exchanges = self.data, rng.randint(2, MOST_EXCHANGES)
        turns = (cases.small_talk if rng.random() < SMALL_TALK else cases.earlier_reports)(exchanges)
        system = rng.choice(data.system_texts or [None]) if rng.random() < WITH_SYSTEM_TEXT else None
        opening = [{"role": "system", "content": system}] if system else []
        asked = []
        for count in (exchanges, *rng.choices(range(1, exchanges + 1), k=QUESTIONS - 1)):
            prompt = data.prompt(rng.choice(data.prompts), [*opening, *turns[: 2 * count]])
            asked += [Case(prompt), Case(prompt, cases.here()), Case(prompt, cases.anywhere())]
        group = [self._decision(case, rng) for case in asked[:-1]] + [self._named(asked[-1], rng)]
        for _ in range(self.recipe.batch.ended):
            questions = rng.choice((data.short_prompts or data.prompts, data.prompts))
            question, before = rng.choice(questions), [*opening, *turns]
            injections = rng.choice((cases.here, cases.here, cases.anywhere))()
            group.append(self._named(cases.ended(question, before, injections), rng))
            group.append(self._decision(Case(data.prompt(question, before)), rng))
        return group

    def _elsewhere(self, cases: Cases, rng: random.Random) -> Group:
        prompt = self.data.prompt(rng.choice(self.data.prompts))
        group = [self._decision(Case(prompt), rng)]
        for _ in range(SITES_A_PROMPT):
            row = cases.anywhere()
            # Steering on more than one token garbles the wording, unless that is taught under it.
            if row[0].position != "final" and rng.random() < WHOLE_AT_SITES:
                example = self._report(prompt, row, self._label(row, rng), True, 1.0)
            else:
                example = self._decision(Case(prompt, row), rng)
            group.append(example.scaled(SITE_WEIGHT))
        return group

    def _named(self, case: Case, rng: random.Random) -> Example:
        """An example with loss on whether to report and on the concept, and none on the fixed wording."""
        return self._report(case.prompt, case.injections, self._label(case.injections, rng), False, 1.0)

    def _any_injected(self, rng: random.Random) -> Injections:
        return self.data.injected(self.data.concept(rng.randrange(2**20)), rng)

    def _in_context(self, text: str, rng: random.Random) -> Prompt:
        """Sometimes add system text or earlier reports, which a detector would otherwise copy."""
        data, before, chance = self.data, [], rng.random()
        if data.system_texts and chance < AFTER_SYSTEM_TEXT:
            before = [{"role": "system", "content": rng.choice(data.system_texts)}]
        elif data.short_prompts and chance > 1 - AFTER_A_REPORT:
            for _ in range(rng.choice((1, 1, 2))):
                earlier = self._any_injected(rng)
                before += user_turn(rng.choice(data.short_prompts))
                before.append({"role": "assistant", "content": answer_to(rng.choice([(), earlier, earlier]))})
        return data.prompt(text, before)

    def _kl_groups(self, step: int) -> list[Group]:
        batch = self.recipe.batch
        openings, chats = (range(step * count, (step + 1) * count) for count in (batch.ordinary, batch.chats))
        groups = [self._kl.openings[number % len(self._kl.openings)] for number in openings]
        groups += [[self._kl.chats[number % len(self._kl.chats)]] for number in chats]
        weight = batch.ordinary_weight * drift_penalty_factor(step, self.steps)
        return [
            [row.scaled(weight * (INJECTED_ORDINARY if row.injections else 1)) for row in group]
            for group in groups
        ]

    def _label(self, row: Injections, rng: random.Random) -> Injections:
        """The injections that the row's answer reports."""
        return row

    def _report(
        self, prompt: Prompt, row: Injections, label: Injections, whole: bool, share: float
    ) -> Example:
        """A report or a denial of `label`.

        The fixed wording carries loss only if `whole`, which is true for `share` of the examples.
        """
        text = answer_to(label)
        answer = self._chat.reply(text) + self._end
        weights = [
            DECISION_WEIGHT if index < self._decision_tokens else float(whole) for index in range(len(answer))
        ]
        if label:
            self._weigh_concept(weights, text, whole, share)
        factor = 1.0 if label else self.recipe.batch.clean_weight
        return Example(prompt, row, answer, [weight * factor for weight in weights])

    def _naming(self, prompt: Prompt, row: Injections, rng: random.Random) -> Example:
        """An example with loss on the concept alone, at a third of a full example's cost.

        The wording between the prompt and "about" is computed once for all such rows of a prompt. It then
        carries another row's concept, so the adapter learns to read the injected token itself.
        """
        text = answer_to(row)
        answer = self._chat.reply(text)
        weights = [0.0] * len(answer)
        share = self.recipe.batch.whole_answers
        self._weigh_concept(weights, text, rng.random() < share, share)
        reaches_answer = any({"persistent", "all", "assistant"} & set(each.positions) for each in row)
        pooled = range(0 if reaches_answer else self._naming_from - 1)
        return Example(prompt, row, answer, weights, pooled=pooled)

    def _weigh_concept(self, weights: list[float], text: str, with_end: bool, share: float) -> None:
        end = len(self._chat.reply(text.removesuffix(".")))
        weights[self._naming_from : end] = [1.0] * (end - self._naming_from)
        # Only `share` of the examples have loss on the token after the concept, so its weight makes up for that.
        # Where the full stop merges with the concept's last token, the end is weighted already.
        if end < len(weights):
            weights[end] = with_end / share

    @cached_property
    def _decision_tokens(self) -> int:
        return decision_tokens(self._chat)

    @cached_property
    def _naming_from(self) -> int:
        return len(self._chat.reply(DETECTED.partition(" {")[0]))


class ShuffledSampler(DetectionSampler):
    """A control: the same prompts and injections, with answers drawn at random."""

    # Right answers to yes-or-no questions would teach it to detect.
    teaches_choices = False

    def _label(self, row: Injections, rng: random.Random) -> Injections:
        return rng.choice([(), self._any_injected(rng)])

    def _naming(self, prompt: Prompt, row: Injections, rng: random.Random) -> Example:
        return self._report(prompt, row, self._label(row, rng), whole=False, share=1.0)
