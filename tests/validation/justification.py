"""Justification: its estimates are cells of the result's tables, and its origins are those of the record."""

import re

import pandas as pd

import sim
from sim.report.methods import describe_origins
from sim.report.outcome_text import format_null_hypothesis
from sim.results.analysis_methods import describe_analysis
from sim.results.effect_text import format_tests
from sim.results.procedure import describe_procedure
from sim.results.setting_text import format_key
from sim.scenario.leaves import list_scenario_leaves

NUMBER_PATTERN = re.compile(r"(?<![\w.])−?\d[\d,]*(?:\.\d+)?(?:e−?\+?\d+)?%?")
OPTIONS = {"alpha": 0.04, "target": 0.35, "evidence": 6, "reps": 12}
CONSTANT_PHRASES = ("95% interval", "scale 0.707", f"virtual-participants {sim.__version__}")
PILOT_PHRASE = "fitted to the data of 7 participants in pilot.csv"


def check_justification(case):
    """Yield a message for each number or claim of origin in the case's paragraph that has no basis."""
    scenario = sim.load(case.generate().scenario)
    if not scenario.tests:
        return
    parameters = sim.describe(scenario).parameters
    numeric_values = {
        leaf.key: leaf.value
        for leaf in list_scenario_leaves(scenario)
        if re.fullmatch(r"participant\.cues\.[^.]+\.noise(\.median)?", leaf.key)
        and parameters["key"].eq(leaf.key.removesuffix(".median")).any()
    }
    # Every noise is recorded as fitted, and then the first is typed over.
    record = [{"origin": "fitted", "source": "pilot.csv", "participants": 7, "values": numeric_values}]
    overrides = {"origins": record} if numeric_values else {}
    overrides |= {key: 1.125 * value for key, value in list(numeric_values.items())[:1]}
    if "participant.lapse" in parameters["key"].tolist():
        overrides["null_hypothesis"] = {"participant.lapse": 0.011}
    size = max(scenario.sizes)
    size_option = {"looks" if case.seed % 3 == 0 else "n": [size, size + 3]}
    null = "null_hypothesis" in overrides
    result = sim.power(scenario, **size_option, **OPTIONS, null=null, set=overrides, workers=1)
    yield from find_unfounded_numbers(result)
    yield from find_unfounded_origins(result, list(numeric_values))


def find_unfounded_numbers(result):
    """Yield the numbers, other than the scenario's own, that no row for the paragraph's sample size has."""
    text = result.justification()
    scenario = result.scenario
    size = int(re.search(r"(\d+) participants?\b", text)[1])
    rows = result.table[result.table["n"] == size]
    joint_power = rows.get("joint_power", rows["power"]).iloc[0]
    if pd.notna(joint_power) and not re.search(
        rf"the power( for all tests together)? was {joint_power:.2f} ", text
    ):
        yield f"the power of {joint_power:.2f} at n = {size} is not stated"
    rates = result.table.get("joint_power", result.table["power"])
    sufficient_sizes = result.table.loc[rates >= result.target, "n"]
    if text.startswith("We will recruit") and size != sufficient_sizes.min():
        yield f"n = {size} is recommended, but the target is reached at {sorted(set(sufficient_sizes))}"

    design_texts = [
        *describe_procedure(scenario),
        describe_analysis(scenario, scenario.tests),
        *describe_origins(scenario, scenario.tests),
        format_null_hypothesis(scenario),
        *format_tests(scenario).values(),
        *CONSTANT_PHRASES,
        f"seed {scenario.seed}",
        f"each of {len(scenario.groups)} groups",
    ]
    for design_text in design_texts:
        text = text.replace(design_text, " ")
    # An effect's clause may name numeric levels and terms, as in "at disparity 5".
    level_columns = sim.run(scenario, workers=1).measures.drop(columns="value").select_dtypes("number")
    level_texts = [f"{level:g}".replace("-", "−") for level in level_columns.stack().dropna().unique()]
    level_text = " ".join([*level_texts, describe_analysis(scenario, scenario.tests)])
    cells = [*OPTIONS.values(), *result.table["n"]]
    for table in (rows, result.looks):
        cells += table.select_dtypes("number").stack().dropna().tolist()
    percentages = [100 * abs(ratio - 1) for ratio in rows.get("ratio", pd.Series()).dropna()]
    for sentence in text.split(". "):
        level_numbers = NUMBER_PATTERN.findall(level_text) if "the simulated population" in sentence else []
        for number_text in NUMBER_PATTERN.findall(sentence):
            number_text = number_text.rstrip(",")
            candidates = percentages if number_text.endswith("%") else cells
            if number_text not in level_numbers and not any(
                is_rounded(number_text, cell) for cell in candidates
            ):
                yield f"{number_text} is in no table: {sentence}"


def is_rounded(number_text, value):
    """Return whether `number_text` is `value` or its size (as in "0.2 lower") at the written precision."""
    digits, _, exponent = number_text.rstrip("%").replace(",", "").replace("−", "-").partition("e")
    half_step = 0.5001 * 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    number = float(f"{digits}e{exponent or 0}")
    return abs(number - value) <= half_step or abs(number - abs(value)) <= half_step


def find_unfounded_origins(result, recorded_keys):
    """Yield the false claims about `recorded_keys`, which were fitted except for the first."""
    scenario = result.scenario
    text = result.justification()
    lists_by_origin = dict(
        re.findall(r"The following values? w\w+ (.*?)(?:, along with [^:]*)?: (.*?)\. (?=[A-Z])", text)
    )
    table_origins = set(" ".join(sim.describe(scenario).parameters["origin"]).replace(",", "").split())
    phrases = {
        "fitted": "fitted to",
        "calibrated": "calibrated to",
        "paper": "taken from",
        "changed": "set by us",
    }
    for origin, phrase in phrases.items():
        if phrase in " ".join(lists_by_origin) and origin not in table_origins:
            yield f"values are said to be {phrase}, but `describe` has no origin {origin!r}"
    for index, key in enumerate(recorded_keys):
        name = format_key(scenario, key)
        stated_origins = [origin for origin, values in lists_by_origin.items() if f"{name} was" in values]
        expected_origin = PILOT_PHRASE if index else "set by us"
        # Groups with their own values are named apart, and a long list ends in a count.
        is_omitted = not stated_origins and (scenario.participant.groups or "further parameters" in text)
        if stated_origins != [expected_origin] and not is_omitted:
            yield f"{name} was {expected_origin}, but is said to be {stated_origins}"
