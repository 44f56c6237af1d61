"""Do replies get shorter under an injection?"""

from inspect_ai import task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.plan import make_plan
from inspect_steering.evals.texts import chat_requests
from inspect_steering.evals.trials import main_trials
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import Site
from inspect_steering.solvers import steer
from tests.extra.brevity.scorer import brevity


@task
@in_user_folder
def steering_brevity(concepts=None, strengths=None, injection=None, multiples=None, **site):
    plan = make_plan(concepts, strengths, Site.of(**site), injection, multiples)
    return steering_task(
        "brevity",
        plan,
        main_trials(plan, chat_requests()[:10]),
        solver=steer(),
        scorer=brevity(),
        headline="length_change",
        columns=["condition", "strength", "length"],
    )
