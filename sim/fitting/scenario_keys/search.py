"""The keys, ranges and models over which a fit to trials searches."""

from dataclasses import dataclass, replace

from sim.core.arrays import FloatArray
from sim.fitting.effects.candidate_models import list_candidate_models
from sim.fitting.effects.scenario_values import write_values
from sim.fitting.effects.search_space import EffectSpace, build_effect_space
from sim.fitting.parameter_space import FreeParameters
from sim.fitting.scenario_keys.selection import KeySelection, select_keys
from sim.scenario.schema import Scenario


@dataclass(frozen=True)
class KeySearch:
    """The search problem of the marginal and synthetic estimators."""

    scenario: Scenario  # with every selected key written, and without `uncertainty`
    selection: KeySelection
    space: EffectSpace
    # Each model is given by its values of the keys that select one. The scenario's model is first.
    models: list[dict[str, str]]
    model_scenarios: list[Scenario]  # `scenario` under each of `models`
    recentring_count: int = 0

    @classmethod
    def from_scenario(cls, scenario: Scenario, free: FreeParameters, include_alternatives: bool) -> KeySearch:
        """Return the search around the values in `scenario`, with its alternative models if requested.

        `free` maps the scenario keys (dotted paths) that the user asked to fit to their ranges, or to None
        for the default. `selection` has all keys to fit, and `space` their search ranges. A model is a dict
        of the overrides that select it, so `{}` is the scenario's own.
        """
        scenario, selection = select_keys(scenario, free)
        space = build_effect_space(scenario, selection)
        scenario = scenario.model_copy(update={"uncertainty": None})
        if not include_alternatives:
            return cls(scenario, selection, space, [{}], [scenario])
        models = list_candidate_models(scenario)
        return cls(scenario, selection, space, models, [write_values(scenario, model) for model in models])

    def move_centre(self, point: FloatArray) -> KeySearch:
        """Return the search with its default ranges around the values at `point` in the unit cube."""
        centre_scenario = self.space.build_scenario(self.scenario, point).model_copy(update={"calibrate": {}})
        space = build_effect_space(centre_scenario, self.selection)
        return replace(self, space=space, recentring_count=self.recentring_count + 1)
