"""OpenTelemetry, for every framework that writes spans, such as ADK, Strands and smolagents.

We listen to the spans themselves. So every provider is heard, whenever it was made, and none gets
a processor that it did not have.
"""

from functools import cache
from importlib.util import find_spec
from typing import Any
from weakref import WeakKeyDictionary

from coverage_core.capture.heard import Heard, tick
from coverage_core.capture.hooks import OPENTELEMETRY, guarded, wrap

__tracebackhide__ = True

# The tracers of agent frameworks, by the start of their names. Only these are lent a provider.
_AGENT_TRACERS = ("strands", "gcp.vertex.agent", "openinference.", "autogen", "agent_framework")
_began: WeakKeyDictionary[Any, tuple[Heard, int]] = WeakKeyDictionary()  # by span


def hear_spans(module: Any) -> None:
    """Note each span for the test in which it starts, if it ends while tests are recorded."""

    def start(heard: Heard, original: Any, span: Any, *args: Any, **kwargs: Any) -> Any:
        _began[span] = heard, tick()
        return original(span, *args, **kwargs)

    def end(_: Heard, original: Any, span: Any, *args: Any, **kwargs: Any) -> None:
        original(span, *args, **kwargs)
        if found := _began.pop(span, None):
            heard, began = found
            with guarded(OPENTELEMETRY):
                _note(heard, span, began)

    wrap(module.Span, "start", start)
    wrap(module.Span, "end", end)


def lend_provider(module: Any) -> None:
    """Without a provider a framework's spans are dropped, so lend it one that exports nothing.

    The global provider stays unset, and the team's own takes over whenever it is set.
    """

    def lending(method: str) -> None:
        def start(_: Heard, original: Any, tracer: Any, *args: Any, **kwargs: Any) -> Any:
            lent = None
            with guarded(OPENTELEMETRY):
                name = tracer._instrumenting_module_name
                unset = isinstance(module.get_tracer_provider(), module.ProxyTracerProvider)
                lent = _lent_tracer(name) if unset and name.startswith(_AGENT_TRACERS) else None
            if lent is None:
                return original(tracer, *args, **kwargs)
            return getattr(lent, method)(*args, **kwargs)

        wrap(module.ProxyTracer, method, start)

    lending("start_span")
    lending("start_as_current_span")


@cache
def _lent_tracer(name: str) -> Any:
    if not find_spec("opentelemetry.sdk"):
        return None
    from opentelemetry.sdk.trace import TracerProvider, sampling

    return TracerProvider(sampling.ALWAYS_ON, shutdown_on_exit=False).get_tracer(name)


def _note(heard: Heard, span: Any, began: int) -> None:
    # Many suites load OpenTelemetry and write no span, so the readers are loaded only now.
    from coverage_core.ingest.spans.conventions import Span, kind_of, model_of
    from coverage_core.ingest.spans.otlp import add_event

    attributes = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in span.attributes.items()
    }
    for event in span.events:
        add_event(attributes, event.name, dict(event.attributes or ()))
    trace_id, span_id = f"{span.context.trace_id:032x}", f"{span.context.span_id:016x}"
    parent = f"{span.parent.span_id:016x}" if span.parent else None
    error = None if span.status.is_ok else span.status.description or ""
    noted = Span(trace_id, span_id, parent, span.name, began, tick(), attributes, error)
    library = getattr(span.instrumentation_scope, "name", OPENTELEMETRY)
    heard.spans.append((noted, library, (span.end_time - span.start_time) / 1e6))
    if kind_of(noted) != "other" or model_of(noted):
        heard.hear(OPENTELEMETRY)
