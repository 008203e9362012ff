"""Generators of designs. A new protocol, task, question or observer joins the validation suite here.

A generator takes a random number generator, a presentation and an effect size (0 is none, and a negative one
is reversed). Its draws depend on neither of the last two, so one seed gives equivalent designs.
"""

import itertools
import random
from dataclasses import dataclass, replace
from functools import partial

from tests.validation.design import EFFECT_TEST, Design, Factorial, make_lognormal
from tests.validation.presentation import NAMING_FACTOR, draw_presentation

OBSERVERS = [
    "best_cue",
    "causal_inference",
    "coupling_prior",
    "cue_switching",
    "fixed_criterion",
    "full_fusion",
]
ONE_CUE = None  # in place of an observer
METHODS = ["constant", "staircase", "quest"]
UNITS = ["mm", "deg", "ms", None]
NOISE = 2.0  # the median of the first cue, before rescaling
UNITY_BY_DISPARITY = "same:disparity"  # every observer calls distant cues the same less often
MIXED_MODEL = {"name": "model", "test": "glmm", "formula": "correct ~ condition + (1 | participant)"}


def build_scenario(rng, presentation, protocol, **participant):
    """Return a scenario for `protocol`, whose cues get a unit and a population of noises."""
    unit = rng.choice(UNITS)
    cues = {}
    for index, (name, cue) in enumerate(protocol["cues"].items()):
        if unit:
            cue["unit"] = unit
        cues[name] = {"noise": make_lognormal(presentation.convert_width(NOISE * 0.6**index))}
    participant = {
        "lapse": make_lognormal(rng.choice([0.005, 0.02]), 0.5),
        "causal": {"criterion": make_lognormal(presentation.convert_width(2.5 * NOISE), 0.15)},
        "answering": {"detection_criterion": {"dist": "normal", "mean": 1, "sd": 0.2}},
        "cues": cues,
        **participant,
    }
    return {
        "seed": rng.randrange(10**6),
        "cohort": {"n": rng.randint(6, 10)},
        "participant": participant,
        "protocol": protocol,
    }


def generate_discrimination(
    rng,
    presentation,
    effect_size,
    *,
    methods,
    tasks=("2ifc", "oddity"),
    observers=(*OBSERVERS, *[ONE_CUE] * 4),
    carriers=("display", "display", "group"),
    is_minimal=False,
):
    method = rng.choice(methods)
    task = rng.choice(tasks)
    observer = rng.choice(observers)
    factorial = Factorial.from_rng(rng, presentation, effect_size, "condition", carriers, is_minimal)
    # Not symmetric, since rounding would decide between two levels that QUEST+ finds equally informative.
    distances = [-12, -6, -3, -1, 1.5, 3.5, 7, 13] if task == "2ifc" else [1.5, 3, 5, 7, 10, 14, 20]
    protocol = {
        "kind": "discrimination",
        "task": task,
        "cues": {"felt": {"modality": "haptic"}},
        "standard": presentation.convert_location(0),
        "conditions": factorial.build_levels("felt", NOISE),
    }
    if observer:
        protocol["cues"]["seen"] = {"modality": "visual"}
    if method == "staircase":
        protocol["staircase"] = {
            "start": presentation.convert_width([8, 3]),
            "down": rng.choice([2, 3]),
            "initial_rule": False,
            "steps": [4, 2],
            "step_type": "db",
            "trials": 50,
            "min": presentation.convert_width(0.02),
            "max": presentation.convert_width(80),
        }
    else:
        protocol["levels"] = presentation.convert_location(distances)
    if method == "quest":
        protocol["quest"] = {"trials": 50, "threshold": presentation.convert_width([0.4, 30]), "grid": 15}
    if method == "constant":
        protocol["repetitions"] = rng.choice([12, 20])
    scenario = build_scenario(rng, presentation, protocol, observer=observer or "independent")
    factorial.add_to_scenario(scenario, "felt")
    scenario["analysis"] = factorial.build_analysis("threshold", is_logged=True)
    if method == "constant" and factorial.level_count == 2:
        scenario["analysis"].append(MIXED_MODEL)
    if method == "constant" and rng.random() < 0.3:
        protocol["catch"] = 0.1
    if method == "constant" and task == "2ifc" and observer:
        for condition in protocol["conditions"].values():
            condition["conflict"] = presentation.convert_width(2)
    return Design(
        description=f"{task}, {method}, {observer or 'one cue'}, {factorial.describe()}",
        scenario=scenario,
        presentation=presentation,
        labels=factorial.labels,
        stimulus_columns=("level",),
    )


@dataclass(frozen=True)
class Question:
    cues: dict  # the values of each cue
    measure: str
    is_measure_logged: bool
    has_fixed_origin: bool  # 0 means straight ahead, synchrony or no signal, so the stimuli cannot be shifted
    repetitions: int


QUESTIONS = {
    "left_right": Question({"sound": [-8, -4, -2, -1, 1, 2, 4, 8]}, "threshold", True, True, 15),
    "order": Question({"sound": [-8, -4, -2, -1, 1, 2, 4, 8]}, "jnd", True, True, 15),
    "simultaneity": Question({"sound": [-16, -11, -7, -4, 0, 4, 7, 11, 16]}, "window", True, True, 14),
    "detect": Question({"sound": [0, 4]}, "d_prime", False, True, 60),
    "localise": Question({"sound": [-6, 0, 6]}, "sd", True, False, 12),
    "unity": Question({"sound": [-3, 3], "light": [-3, 3]}, "same", False, False, 20),
    "localise sound": Question({"sound": [-3, 3], "light": [-3, 3]}, "bias", False, False, 15),
}


def build_questions_protocol(presentation, cue_values, trial_types, repetitions):
    modalities = {"sound": "auditory", "light": "visual"}
    protocol = {
        "kind": "questions",
        "cues": {
            cue: {"modality": modalities[cue], "values": presentation.convert_location(values)}
            for cue, values in cue_values.items()
        },
        "factors": {},
        "trial_types": trial_types,
        "repetitions": repetitions,
    }
    if "localise" in repr(trial_types):
        low, high = presentation.convert_location([-30, 30])
        protocol["scale"] = {"low": low, "high": high}
    return protocol


def add_naming_factor(protocol, presentation):
    """Add a factor with a level for each stimulus if `presentation` has one, and return the levels' names."""
    if not presentation.has_naming_factor:
        return {}
    stimuli = itertools.product(*(cue["values"] for cue in protocol["cues"].values()))
    names = {values: f"stimulus_{index}" for index, values in enumerate(stimuli)}
    protocol["factors"][NAMING_FACTOR] = {
        name: {"values": {cue: [value] for cue, value in zip(protocol["cues"], values, strict=True)}}
        for values, name in names.items()
    }
    return names


def build_position_prior(presentation):
    mean = {"dist": "normal", "mean": presentation.convert_location(0), "sd": presentation.convert_width(0.5)}
    return {"mean": mean, "sd": make_lognormal(presentation.convert_width(5), 0.15)}


def build_disparity_test(measure):
    return {"name": measure, "test": "anova", "measure": measure, "within": ["disparity"]}


def generate_question(rng, presentation, effect_size, *, asks, is_minimal=False):
    ask = rng.choice(asks)
    question = QUESTIONS[ask]
    if question.has_fixed_origin:
        presentation = replace(presentation, shift=0.0)
    carriers = ["display", "quality", "group"]
    factorial = Factorial.from_rng(rng, presentation, effect_size, "room", carriers, is_minimal)
    observer = "independent"
    if ask in ("simultaneity", "unity", "localise sound"):
        observer = rng.choice(["fixed_criterion", "causal_inference"])
    protocol = build_questions_protocol(
        presentation, question.cues, {"trial": {"ask": ask}}, question.repetitions
    )
    protocol["factors"]["room"] = factorial.build_levels("sound", NOISE)
    protocol["confidence"] = rng.choice([0, 0, 4])
    stimulus_names = add_naming_factor(protocol, presentation)
    scenario = build_scenario(rng, presentation, protocol, observer=observer)
    if ask.startswith("localise"):
        scenario["participant"]["position"] = build_position_prior(presentation)
    factorial.add_to_scenario(scenario, "sound")
    scenario["analysis"] = factorial.build_analysis(question.measure, question.is_measure_logged)
    if ask == "unity":
        scenario["analysis"].append(build_disparity_test("same"))
    return Design(
        description=f"{ask}, {observer}, {factorial.describe()}",
        scenario=scenario,
        presentation=presentation,
        labels=factorial.labels,
        stimulus_columns=tuple(question.cues),
        stimulus_names=stimulus_names,
        nonnull_tests=(UNITY_BY_DISPARITY,),
    )


def generate_timed_choice(rng, presentation, effect_size):
    design = generate_question(rng, presentation, effect_size, asks=["left_right"])
    design.scenario["protocol"] |= {"deadline_s": 4, "confidence": 0}
    design.scenario["participant"]["timing"] = {"bound": make_lognormal(0.7, 0.15)}
    design.scenario["analysis"][0]["measure"] = "rt_s"
    return replace(design, description=f"timed {design.description}")


def generate_ventriloquism(rng, presentation, effect_size):
    """Generate localisation beside a second cue. The effect is that the observer combines the cues."""
    observer = rng.choice(OBSERVERS)
    values = rng.choice([[-4, 4], [-5, 0, 5]])
    trial_types = {"pair": {"ask": rng.choice(["localise sound", ["localise sound", "unity"]])}}
    if rng.random() < 0.5:
        trial_types["alone"] = {"ask": "localise", "cues": "sound", "by": []}
    protocol = build_questions_protocol(presentation, {"sound": values, "light": values}, trial_types, 10)
    stimulus_names = add_naming_factor(protocol, presentation)
    position = build_position_prior(presentation)
    scenario = build_scenario(
        rng, presentation, protocol, observer=observer if effect_size else "independent", position=position
    )
    scenario["analysis"] = [{"name": EFFECT_TEST, "test": "t", "measure": "bias"}]
    if len(values) > 2:
        scenario["analysis"].append(build_disparity_test("bias"))
    return Design(
        description=f"ventriloquism, {observer}, {' and '.join(trial_types)}",
        scenario=scenario,
        presentation=presentation,
        stimulus_columns=("sound", "light"),
        stimulus_names=stimulus_names,
        nonnull_tests=(UNITY_BY_DISPARITY,),
    )


def generate_recalibration(rng, presentation, effect_size):
    observer = rng.choice(["causal_inference", "full_fusion"])
    trial_types = {
        "alone": {"cues": "sound", "ask": "localise"},
        "conflict": {"disparity": presentation.convert_width(rng.choice([-4, 4])), "ask": "localise light"},
    }
    protocol = build_questions_protocol(presentation, {"sound": [-5, 0, 5], "light": [0]}, trial_types, 12)
    first_phase, last_phase = presentation.labels.phases
    protocol["phases"] = [
        {"name": first_phase, "trial_types": "alone"},
        {"name": "exposure", "trial_types": "conflict"},
        {"name": last_phase, "trial_types": "alone"},
    ]
    recalibration = {"rate": 0.02 * abs(effect_size)}
    scenario = build_scenario(rng, presentation, protocol, observer=observer, recalibration=recalibration)
    scenario["analysis"] = [{"name": EFFECT_TEST, "test": "t", "measure": "aftereffect"}]
    return Design(
        description=f"recalibration, {observer}",
        scenario=scenario,
        presentation=presentation,
        labels={"phase": presentation.labels.phases},
        stimulus_columns=("sound", "light"),
        nonnull_tests=("bias",),  # cues that are shown together pull each other without any recalibration
    )


def extend_builtin(rng, presentation, name, participant, protocol, nonnull_tests=()):
    """Return a design that extends a built-in scenario to two groups. Its stimuli have no free scale."""
    presentation = replace(presentation, shift=0.0, scale=1.0)
    groups = presentation.order_mapping({label: {} for label in presentation.labels.groups})
    scenario = {
        "extends": name,
        "seed": rng.randrange(10**6),
        "cohort": {"n": rng.randint(6, 9), "replace": False},
        "participant": participant,
        "protocol": protocol | {"groups": groups},
        "expect": [],
        "uncertainty": None,
    }
    return Design(
        description=name,
        scenario=scenario,
        presentation=presentation,
        labels={"group": presentation.labels.groups},
        nonnull_tests=nonnull_tests,
    )


def generate_redundant_signals(rng, presentation, effect_size):
    participant = {"timing": {"model": "coactivation" if effect_size else "race"}}
    protocol = {"repetitions": rng.choice([8, 15])}
    return extend_builtin(rng, presentation, "redundant_signals", participant, protocol, ("redundancy_gain",))


def generate_ernst(rng, presentation, effect_size):
    participant = {"coupling": {"learning_rate": 0.01 * abs(effect_size)}}
    protocol = {"repetitions": rng.choice([12, 20]), "train": {"trials": 100}}
    return extend_builtin(rng, presentation, "ernst_2007", participant, protocol)


def generate_categories(rng, presentation, effect_size):
    participant = {"shapes": {"learner": rng.choice(["exemplar", "mvh"])}}
    training = {"blocks": 2, "exposure_s": 1, "feedback": "correctness" if effect_size else "none"}
    protocol = {"train": training, "test": {"exposure_s": 1}}
    return extend_builtin(rng, presentation, "v_h", participant, protocol, ("transfer_equivalence",))


def generate_battery(rng, presentation, effect_size):
    """Generate a discrimination task and a question, with one unit, for the same participants."""
    presentation = replace(presentation, shift=0.0)
    design = generate_discrimination(rng, presentation, effect_size, methods=METHODS, observers=[ONE_CUE])
    scenario = design.scenario
    discrimination = scenario["protocol"]
    question = QUESTIONS["order"]
    order = build_questions_protocol(presentation, question.cues, {"trial": {"ask": "order"}}, 15)
    if unit := discrimination["cues"]["felt"].get("unit"):
        order["cues"]["sound"]["unit"] = unit
    scenario["participant"]["cues"]["sound"] = {"noise": make_lognormal(presentation.convert_width(NOISE))}
    scenario["protocol"] = {"kind": "battery", "tasks": {"compare": discrimination, "order": order}}
    if groups := discrimination.pop("groups", None):
        scenario["protocol"]["groups"] = groups
    scenario["analysis"] = [step for step in scenario["analysis"] if step is not MIXED_MODEL]
    return replace(
        design, description=f"battery of {design.description}", stimulus_columns=("level", "sound")
    )


GENERATORS = {
    **{method: partial(generate_discrimination, methods=[method]) for method in METHODS},
    **{ask.replace(" ", "_"): partial(generate_question, asks=[ask]) for ask in QUESTIONS},
    "timed_choice": generate_timed_choice,
    "ventriloquism": generate_ventriloquism,
    "recalibration": generate_recalibration,
    "redundant_signals": generate_redundant_signals,
    "ernst": generate_ernst,
    "categories": generate_categories,
    "battery": generate_battery,
}


@dataclass(frozen=True)
class Case:
    """A generator and a seed, which together name a design."""

    name: str
    seed: int
    generator: object = None  # by default the one of that name in GENERATORS

    def __str__(self):
        return f"{self.name}-{self.seed}"

    def make_rng(self, purpose):
        return random.Random(f"{self} {purpose}")

    def draw_presentation(self):
        return draw_presentation(self.make_rng("presentation"))

    def generate(self, effect_size=1, presentation=None):
        generator = self.generator or GENERATORS[self.name]
        return generator(self.make_rng("design"), presentation or self.draw_presentation(), effect_size)


def list_cases(seeds):
    return [Case(name, seed) for seed in seeds for name in GENERATORS]
