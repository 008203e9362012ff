"""The base classes of protocols, which present trials, compute measures from the log and name the tests."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self, cast, override

from pydantic import Field, ValidationError
from pydantic_core import PydanticCustomError

from sim.core.errors import InputError
from sim.core.settings import Settings
lazy from sim.core.arrays import BoolArray, FloatArray
lazy from sim.core.labels import Labels
lazy from sim.participants.interface import Cue
lazy from sim.participants.population import Population
lazy from sim.protocols.analysis.derived_cell import DerivedCell
lazy from sim.protocols.analysis.step import Step
lazy from sim.protocols.lab import Lab, ProtocolProcess
lazy from sim.protocols.log import Log, MeasureKey, Measures
lazy from sim.protocols.report import Section, Study
lazy from sim.protocols.response_trends import ResponseTrend

DEFAULT_GROUP_NAME = "all"
# Sections whose keys are names that the user chooses. An override replaces such a section entirely.
USER_NAMED_SECTIONS = ("groups", "conditions", "tasks", "factors")
TRIALS_PER_BATCH = 100_000  # enough to amortize the cost of a call, and few enough for the processor's cache
MAX_BATCH_SIZE = 1000  # participants


def merge_overrides(base: Any, overrides: Any) -> Any:
    """Return the settings `base`, recursively updated with `overrides`.

    The keys `kind` and `dist` select a section's class, so a section that changes one is not merged. Neither
    are the `USER_NAMED_SECTIONS`, nor values other than dicts: the override replaces them.
    """
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    for class_key in ("kind", "dist"):
        if class_key in base and overrides.get(class_key, base[class_key]) != base[class_key]:
            return overrides
    merged = dict(base)
    for key, value in overrides.items():
        merged[key] = value if key in USER_NAMED_SECTIONS else merge_overrides(base.get(key), value)
    return merged


def prefix_error_location(error: ValidationError, *key_path: str) -> ValidationError:
    """Return the first of the errors in `error`, with `key_path` prepended to its location."""
    first_error = error.errors()[0]
    details: Any = {
        "type": PydanticCustomError(first_error["type"], first_error["msg"], first_error.get("ctx")),
        "loc": (*key_path, *first_error["loc"]),
        "input": first_error["input"],
    }
    return ValidationError.from_exception_data(key_path[-1], [details])


class Protocol(Settings):
    """The base class of an experiment. A subclass's fields are the keys of the `protocol:` section.

    A subclass implements `process` and `measure`, and usually `analysis`. Its fields are read-only, since
    one instance serves all participants.

    Parameters
    ----------
    kind : str
        The name of a built-in protocol, or ``file.py:Class``.
    groups : dict, optional
        Groups of participants by name, each with the keys that it overrides.

    Examples
    --------
    >>> from sim.participants import Cue, CueTrials
    >>> from sim.protocols import Measures, Protocol
    >>> class Sizes(Protocol):
    ...     count: int = 20
    ...
    ...     def process(self, lab):
    ...         trials = CueTrials.of([Cue("size", "visual")], [[[0], [1]]] * self.count)
    ...         yield from lab.present(trials, key=[1] * self.count, trial_s=3, phase="a", modality="visual")
    ...
    ...     def measure(self, log):
    ...         return Measures().add("accuracy", log["correct"].mean())
    >>> Sizes(kind="sizes.py:Sizes", count=50).count
    50
    """

    kind: str = Field(
        description="`categories`, `ernst`, `discrimination`, `questions`, `battery` or `file.py:Class`."
    )
    groups: dict[str, dict[str, Any] | None] = Field(
        {}, max_length=100, description="Groups of participants, each with the protocol keys that it changes."
    )

    def process(self, lab: Lab) -> ProtocolProcess:
        """Present the experiment's trials to one participant.

        Parameters
        ----------
        lab : Lab
            Presents and logs trials, and advances the clock.

        Returns
        -------
        generator
            A SimPy process, which calls `lab.present`, `lab.rest` and `lab.next_day` with ``yield from``.
            `Protocol` has an example.
        """
        raise NotImplementedError(f"{type(self).__name__} has no process(self, lab)")

    def measure(self, log: Log) -> Measures:
        """Compute one participant's measures.

        Parameters
        ----------
        log : Log
            The participant's trials. They may be a human's, so the measures must depend on nothing else.

        Returns
        -------
        Measures
            The values that the analysis tests. `Protocol` has an example.
        """
        raise NotImplementedError(f"{type(self).__name__} has no measure(self, log)")

    def measure_each(self, log: Log) -> list[Measures]:
        """Compute the measures of every participant in a log. By default, call `measure` for each.

        Parameters
        ----------
        log : Log
            The trials of one or more participants.

        Returns
        -------
        list of Measures
            One entry per participant, in order.
        """
        return [self.measure(participant_log) for participant_log in log.split_by_participant()]

    def analysis(self) -> list[Step]:
        """Return the default analysis, which a scenario's `analysis:` list replaces.

        Returns
        -------
        list
            `Anova`, `Contrast`, `Limits` and `Grubbs` steps. By default there are none.

        Examples
        --------
        >>> import sim
        >>> [step.name for step in sim.load("ernst_2007").protocol.analysis()][:3]
        ['coupling', 'visual', 'haptic']
        """
        return []

    def report(self, study: Study) -> Section:
        """Build the protocol's section of the report.

        By default this calls `section` in the report.py of the protocol's package, or of the package of its
        nearest base class that has one. That module is imported only here.

        Parameters
        ----------
        study : sim.protocols.report.Study
            The trials, measures and tests.

        Returns
        -------
        sim.protocols.report.Section
            The lead sentences, the charts and the tables of means.

        Examples
        --------
        >>> from sim.protocols.ernst import Ernst
        >>> class Annotated(Ernst):
        ...     def report(self, study):
        ...         section = super().report(study)
        ...         return section._replace(lead=[*section.lead, "This was a pilot study."])
        """
        package_names = (base.__module__.rpartition(".")[0] for base in type(self).__mro__)
        module_names = (f"{package_name}.report" for package_name in package_names if package_name)
        module_name = next(filter(find_spec, module_names))
        return cast("Section", import_module(module_name).section(study))

    def physical(self, cue: Cue, values: FloatArray) -> FloatArray:
        """Convert a cue's values to those that the display takes, for the lists that `schedule` writes.

        Parameters
        ----------
        cue : Cue
            The cue that the values belong to.
        values : ndarray
            The values as the participant gets them.

        Returns
        -------
        ndarray
            The physical values, in the same shape. By default, `values` itself.

        Examples
        --------
        >>> import numpy as np
        >>> from sim.participants import Cue
        >>> from sim.protocols.ernst import Ernst
        >>> Ernst().physical(Cue("luminance", "visual"), np.zeros(1))
        array([13.])
        """
        return values

    def build_exclusion_rules(self) -> list[Step]:
        """Return the rules that the protocol's keys define, which also apply beside an `analysis:` list."""
        return []

    def prepare_simulation(self, population: Population) -> None:
        """Validate `population` against the protocol and load slow resources, before any simulation."""
        population.validate_cues(self.get_cues())

    @property
    def max_batch_size(self) -> int:
        """The number of participants that `process` and `measure_each` accept in one call."""
        return 1

    @property
    def batch_key(self) -> Hashable:
        """Participants whose protocols have equal keys may be batched; see `Lab.protocol_variants`."""
        return id(self)

    def find_invalid_trials(self, log: Log) -> Iterator[tuple[BoolArray, str]]:
        """Yield masks of invalid human trials, such as responses outside the scale, each with its reason."""
        return iter(())

    def build_response_trends(self, log: Log) -> Iterator[ResponseTrend]:
        """Yield how one participant's responses in one phase must follow the stimuli unless miscoded."""
        return iter(())

    def get_cues(self) -> tuple[Cue, ...]:
        """Return the cues that the protocol declares."""
        return ()

    def list_presented_cue_names(self) -> list[str]:
        """Return the names of the cues that some trial presents, which may be fewer than are declared."""
        return list(dict.fromkeys(cue.name for cue in self.get_cues()))

    def list_factor_names(self) -> list[str]:
        """Return the names of the factors that the design crosses, which are columns of the log."""
        return []

    def list_input_files(self) -> list[Path]:
        """Return the user's files that the results depend on."""
        return []

    def get_measure_unit(self, measure: str, levels: Mapping[str, Sequence[str]]) -> str:
        """Return the unit of `measure`, such as "mm", or "" if it has none or its cells differ in unit.

        `levels` restricts the cells to these level names by factor, as a step's `where` does. A factor with
        no names selects all cells that have that factor.
        """
        selected_groups = levels.get("group") or self.group_protocols
        units: set[str] = set()
        for group_name, protocol in self.group_protocols.items():
            if group_name in selected_groups or len(self.group_protocols) == 1:
                units |= protocol.collect_measure_units(measure, levels)
        return units.pop() if len(units) == 1 else ""

    def collect_measure_units(self, measure: str, levels: Mapping[str, Sequence[str]]) -> set[str]:
        """Return the units of one group's cells of `measure` at `levels`, with "" for an unknown unit.

        The set is empty if no cell is selected, or if no task could give `measure` a unit.
        """
        return {""}

    def describe_procedure(self, labels: Labels) -> list[str]:
        """Return the sentences on one group's procedure for a Methods section, with `labels` for names.

        They omit the procedures of other protocols in `get_subprotocols`. None starts with a label.
        """
        return []

    def extend_labels(self, labels: Labels) -> Labels:
        """Return `labels` with the default texts of this protocol's measures and the units of its factors."""
        return labels

    def build_derived_cells(self) -> dict[MeasureKey, DerivedCell]:
        """Return the measures that are functions of other measures, which fits therefore ignore."""
        return {}

    def get_subprotocols(self) -> dict[str, Protocol]:
        """Return the protocols that run in sequence, by name: a battery's tasks, or else only this one."""
        return {"": self}

    @cached_property
    def group_protocols(self) -> dict[str, Self]:
        """The protocol with each group's overrides applied, by group name."""
        if not self.groups:
            return {DEFAULT_GROUP_NAME: self}
        return {group_name: self._build_group_protocol(group_name) for group_name in self.groups}

    def _build_group_protocol(self, group_name: str) -> Self:
        """Return a protocol without groups that has the overrides of one group."""
        shared_settings = self.model_dump(exclude={"groups"})
        try:
            return self.model_validate(merge_overrides(shared_settings, self.groups[group_name] or {}))
        except ValidationError as error:
            raise prefix_error_location(error, "groups", group_name) from None


class LockStep(Protocol):
    """A protocol that presents each run to many participants at once, which is several times faster.

    A subclass implements `process`, `measure_each` (not `measure`) and `longest_run`. `process` presents
    cue trials, and sets `trials.person` to each trial's participant among `lab.people`, in ascending order.
    It draws a participant's schedule only from ``lab.everyone[index]``, so that nobody's trials depend on the
    rest of the batch.

    Examples
    --------
    >>> import sim
    >>> from sim.protocols import LockStep
    >>> protocol = sim.load("ernst_2007").protocol
    >>> isinstance(protocol, LockStep), protocol.longest_run
    (True, 1000)
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "measure" in vars(cls):
            raise InputError(f"{cls.__name__} is a LockStep protocol: define measure_each, not measure")

    @property
    def longest_run(self) -> int:
        """The approximate maximum of the trials that one participant gets in one call of `lab.present`.

        It determines how many participants are batched.
        """
        raise NotImplementedError

    @property
    @override
    def max_batch_size(self) -> int:
        batch_size = TRIALS_PER_BATCH // max(self.longest_run, 1)
        return min(max(batch_size, 1), MAX_BATCH_SIZE)

    @override
    def measure_each(self, log: Log) -> list[Measures]:
        """Compute the measures of every participant in a log.

        Parameters
        ----------
        log : Log
            The trials of `log.participant_count` participants, with `log.participant_indices` [trial].

        Returns
        -------
        list of Measures
            One entry per participant, in order.
        """
        raise NotImplementedError(f"{type(self).__name__} has no measure_each(self, log)")

    @override
    def measure(self, log: Log) -> Measures:
        return self.measure_each(log)[0]
