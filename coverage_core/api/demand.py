"""The method of `Project` that measures what production asks for."""

from coverage_core.api.base import ProjectBase
from coverage_core.coverage.report import Report
from coverage_core.review.demand import Demand, measure_demand


class MeasuringDemand(ProjectBase):
    """Reads production traffic."""

    def demand_for(self, report: Report) -> Demand | None:
        """Set production traffic against a report. Return None if no traffic is stored."""
        return measure_demand(self.store, report)
