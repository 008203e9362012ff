"""The page of each result class."""

from sim.report.page import ReportPage
from sim.results.comparison import ComparisonResult
from sim.results.result import ReportableResult
from sim.results.study import StudyResult
lazy from sim.report.pages import comparison, design, fit, power, recovery, study
lazy from sim.results.design import DesignResult
lazy from sim.results.fit import FitResult
lazy from sim.results.power import PowerResult
lazy from sim.results.recovery import RecoveryResult


def build_page(result: ReportableResult) -> ReportPage:
    """Return the contents of the report of `result`."""
    # Each case imports its class, so the classes that need planning or fitting come last.
    match result:
        case StudyResult():
            return study.build_page(result)
        case ComparisonResult():
            return comparison.build_page(result)
        case PowerResult():
            return power.build_page(result)
        case DesignResult():
            return design.build_page(result)
        case FitResult():
            return fit.build_page(result)
        case RecoveryResult():
            return recovery.build_page(result)
    raise TypeError(f"no report page is registered for {type(result).__name__}")
