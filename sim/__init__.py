"""Virtual participants for perception research.

Each command of `python -m sim` is the function of the same name here.
"""

from pathlib import Path

# Lazy, so that `--help` and a worker load only what they use.
lazy from sim.commands.analyze import analyze
lazy from sim.commands.check import check
lazy from sim.commands.compare import compare
lazy from sim.commands.describe import describe
lazy from sim.commands.design import design
lazy from sim.commands.export import export
lazy from sim.commands.fit import fit
lazy from sim.commands.glmm import glmm
lazy from sim.commands.new import new
lazy from sim.commands.power import power
lazy from sim.commands.psychometric import psychometric
lazy from sim.commands.recover import recover
lazy from sim.commands.run import run
lazy from sim.commands.schedule import schedule
lazy from sim.commands.stats import anova, grubbs, ttest, wilcoxon
lazy from sim.commands.stimuli import stimuli
lazy from sim.commands.verify import verify
lazy from sim.core.errors import InputError
lazy from sim.scenario.loading import load
lazy from sim.simulation.stand_in import StandIn

__version__ = "0.3.0.dev0"
__all__ = [
    "InputError",
    "StandIn",
    "analyze",
    "anova",
    "check",
    "compare",
    "describe",
    "design",
    "export",
    "fit",
    "glmm",
    "grubbs",
    "load",
    "new",
    "power",
    "psychometric",
    "recover",
    "run",
    "schedule",
    "stimuli",
    "ttest",
    "verify",
    "wilcoxon",
]

# A checkout links participants/, protocols/, stats/ and scenarios/ into this folder, but git may write
# a link as a plain file.
_HERE = Path(__file__).parent
if not (_HERE / "stats").is_dir():
    __path__.append(str(_HERE.parent))


def __dir__() -> list[str]:
    return __all__
