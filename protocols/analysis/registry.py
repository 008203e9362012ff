"""Resolve an entry of an `analysis:` list to its class. A new built-in step is registered here."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from sim.core.errors import InputError
from sim.core.plugins import PLUGIN_PATTERN, load_plugin, resolve_reference
from sim.protocols.analysis.contrast import CONTRAST_DESCRIPTIONS
from sim.protocols.analysis.plugin_test import PluginTest
from sim.protocols.analysis.step import Step, Test

PACKAGE = "sim.protocols.analysis"
TEST_CLASSES = {
    "anova": f"{PACKAGE}.anova:Anova",
    "pooled_anova": f"{PACKAGE}.anova:Anova",
    **dict.fromkeys(CONTRAST_DESCRIPTIONS, f"{PACKAGE}.contrast:Contrast"),
    "race_model": f"{PACKAGE}.race_model:RaceModel",
    "glmm": f"{PACKAGE}.glmm:Glmm",
}
EXCLUSION_CLASSES = {"outside": f"{PACKAGE}.exclusions:Limits", "grubbs": f"{PACKAGE}.exclusions:Grubbs"}
# Steps that are identified by the presence of a key, whatever its value.
STEP_CLASSES_BY_KEY = {
    "derive": f"{PACKAGE}.derive:Derive",
    "trim": f"{PACKAGE}.trim:Trim",
}


def resolve_step_class(fields: dict[str, Any]) -> type[Step]:
    """Return the class of the step that has these unvalidated `fields`."""
    for key in STEP_CLASSES_BY_KEY:
        if key in fields:
            return _resolve_builtin_class(key, STEP_CLASSES_BY_KEY, "step")
    if "exclude" in fields:
        return _resolve_builtin_class(fields["exclude"], EXCLUSION_CLASSES, "exclusion rule")
    test_name = str(fields.get("test", "t"))
    if not PLUGIN_PATTERN.fullmatch(test_name):
        plugin_hint = ", or a function of your own as FILE.py:FUNCTION"
        return _resolve_builtin_class(test_name, TEST_CLASSES, "test", plugin_hint)
    plugin = load_plugin(test_name)
    return plugin if isinstance(plugin, type) and issubclass(plugin, Test) else PluginTest


def _resolve_builtin_class(
    name: Any, class_paths: dict[str, str], category: str, hint: str = ""
) -> type[Step]:
    """Import the class of `name` in `class_paths`. `category` and `hint` are for the error message."""
    if str(name) not in class_paths:
        raise InputError(f"unknown {category} {name!r}; choose from {', '.join(class_paths)}{hint}")
    step_class: type[Step] = resolve_reference(name, class_paths, category)
    return step_class


def _build_step(data: Any) -> Step:
    """Validate `data` as an instance of the step class that its keys identify."""
    if isinstance(data, Step):
        return data
    if not isinstance(data, dict):
        raise InputError(
            f"a step has keys, as in {{name: gain, test: t, measure: accuracy}}, not {data!r:.60}"
        )
    return resolve_step_class(data).model_validate(data)


AnyStep = Annotated[SerializeAsAny[Step], BeforeValidator(_build_step)]
