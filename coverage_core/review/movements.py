"""The weekly metrics beside the period before, and coverage layer by layer."""

from fractions import Fraction

from coverage_core.api import Project
from coverage_core.coverage.report import Coverage, Metric, Metrics
from coverage_core.store.cache import cached
from coverage_core.store.runs import Run
from coverage_core.store.usage import stated_layers


def movement(before: Metrics | None, after: Metrics, rate: str) -> Fraction | None:
    """In percentage points; None unless both periods have data."""
    old: Metric | None = getattr(before, rate, None)
    new: Metric = getattr(after, rate)
    return None if old is None or old.value is None or new.value is None else new.value - old.value


def layer_coverage(project: Project, run: Run) -> dict[str, Coverage]:
    """What each layer's tests prove by themselves, for the layers that the run's tests state."""

    def measure() -> dict[str, Coverage]:
        with project.store.reading() as db:
            layers = stated_layers(db, run.run_id)
        return {layer: project.report(run, layer=layer).coverage for layer in layers}

    key = f"layers {run.revision} {project.skill_map.digest}"
    return cached(project.store, key, dict[str, Coverage], measure)
