"""The types that `Project` returns, and the pure functions that pages apply to them."""

from coverage_core.api.uploads import UploadPreview, look_like_several_runs
from coverage_core.coverage.figures import FIGURES, pass_rate, shown_ks
from coverage_core.coverage.metrics import CAUSES, MOST_CASES, RATES
from coverage_core.coverage.report import (
    STATES,
    Case,
    Metric,
    Metrics,
    Report,
    Role,
    SkillReport,
    State,
    TargetReport,
    TestEvidence,
    TestTotals,
)
from coverage_core.discovery.candidates import EXAMPLES, Candidate, Discovery, Mode, Sorting
from coverage_core.discovery.decisions import fate_of, summarise
from coverage_core.records import Call, Trace
from coverage_core.review.causes import ChangeCause
from coverage_core.review.chance import Certainty
from coverage_core.review.conversation import (
    Expectation,
    NumberedCall,
    Speech,
    conversation_of,
    expectations_of,
    order_is_known,
    unexpected_calls,
)
from coverage_core.review.demand import Demand, Period, SkillDemand
from coverage_core.review.diff import Diff, FigureChange, TargetChange
from coverage_core.review.drilldown import (
    CallPair,
    Difference,
    TargetRules,
    first_difference,
    pair_calls,
    pick_trial,
    telling_tests,
    telling_trial,
)
from coverage_core.review.history import Point, branch_of, last_of_each_week, runs_before
from coverage_core.review.map_edits import MapEdit, map_edits
from coverage_core.review.map_health import rule_notes
from coverage_core.review.matrix import (
    AT_RISK,
    GAPS,
    UNGUARDED,
    filter_skills,
    gaps_first,
    grouped_skills,
    movement,
    scenario_columns,
    state_counts,
    state_histories,
)
from coverage_core.review.meeting import GapAssignment, Meeting
from coverage_core.review.next_tests import Gap, NextTests
from coverage_core.review.skill_graph import RiskCause, linked_skills, neighbourhood, risk_causes
from coverage_core.sharing.pulling import Freshness, Pulled
from coverage_core.skillmap.model import Skill
from coverage_core.store.runs import pick_run
from coverage_core.tasks.misses import nearest_call, nearest_miss
from coverage_core.tasks.regression import task_from_trace

__all__ = [
    "AT_RISK",
    "CAUSES",
    "EXAMPLES",
    "FIGURES",
    "GAPS",
    "MOST_CASES",
    "RATES",
    "STATES",
    "UNGUARDED",
    "Call",
    "CallPair",
    "Candidate",
    "Case",
    "Certainty",
    "ChangeCause",
    "Demand",
    "Diff",
    "Difference",
    "Discovery",
    "Expectation",
    "FigureChange",
    "Freshness",
    "Gap",
    "GapAssignment",
    "MapEdit",
    "Meeting",
    "Metric",
    "Metrics",
    "Mode",
    "NextTests",
    "NumberedCall",
    "Period",
    "Point",
    "Pulled",
    "Report",
    "RiskCause",
    "Role",
    "Skill",
    "SkillDemand",
    "SkillReport",
    "Sorting",
    "Speech",
    "State",
    "TargetChange",
    "TargetReport",
    "TargetRules",
    "TestEvidence",
    "TestTotals",
    "Trace",
    "UploadPreview",
    "branch_of",
    "conversation_of",
    "expectations_of",
    "fate_of",
    "filter_skills",
    "first_difference",
    "gaps_first",
    "grouped_skills",
    "last_of_each_week",
    "linked_skills",
    "look_like_several_runs",
    "map_edits",
    "movement",
    "nearest_call",
    "nearest_miss",
    "neighbourhood",
    "order_is_known",
    "pair_calls",
    "pass_rate",
    "pick_run",
    "pick_trial",
    "risk_causes",
    "rule_notes",
    "runs_before",
    "scenario_columns",
    "shown_ks",
    "state_counts",
    "state_histories",
    "summarise",
    "task_from_trace",
    "telling_tests",
    "telling_trial",
    "unexpected_calls",
]
