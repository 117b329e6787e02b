"""The variables that point an OpenTelemetry SDK at the receiver."""

from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from coverage_core.language import tr

ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
TRACES_ENDPOINT = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
_PROTOCOL = "OTEL_EXPORTER_OTLP_PROTOCOL"
_TRACES_PROTOCOL = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"
_TRACES_HEADERS = "OTEL_EXPORTER_OTLP_TRACES_HEADERS"
_SEND_EVERY_MS = 20  # the usual five seconds outlast a service that a test stops


def exporter_variables(url: str, token: str | None, own: Mapping[str, str]) -> dict[str, str]:
    """Return what to set on top of the team's `own` environment, so that every span comes here.

    Only traces are redirected. Metrics and logs still go wherever the team sends them.
    """
    protocol = own.get(_TRACES_PROTOCOL) or own.get(_PROTOCOL)
    protocol = protocol if protocol == "http/json" else "http/protobuf"
    exporters = _items(own.get("OTEL_TRACES_EXPORTER", ""))
    variables = {
        TRACES_ENDPOINT: f"{url}/v1/traces",
        _TRACES_PROTOCOL: protocol,
        "OTEL_TRACES_EXPORTER": ",".join(dict.fromkeys([*exporters, "otlp"])).replace("none,", ""),
        "OTEL_TRACES_SAMPLER": "always_on",  # a span that is left out could be a forbidden call
        "OTEL_SDK_DISABLED": "false",
        "OTEL_BSP_SCHEDULE_DELAY": own.get("OTEL_BSP_SCHEDULE_DELAY") or str(_SEND_EVERY_MS),
    }
    headers = {_TRACES_HEADERS: f"authorization=Bearer%20{quote(token, safe='')}"} if token else {}
    if not own.get(ENDPOINT):  # some programs start tracing only when this one is set
        variables |= {ENDPOINT: url} | ({} if own.get(_PROTOCOL) else {_PROTOCOL: protocol})
    if any(name.lower() in ("http_proxy", "all_proxy") for name in own):
        # Unmasked spans must not take a detour through a proxy.
        direct = _items(own.get("no_proxy") or own.get("NO_PROXY", ""))
        if direct != ["*"]:
            hosts = ",".join(dict.fromkeys([*direct, str(urlsplit(url).hostname)]))
            variables |= {"no_proxy": hosts, "NO_PROXY": hosts}
    return variables | headers


def override_notice(variables: Mapping[str, str], own: Mapping[str, str]) -> str | None:
    """Name the team's settings that no longer hold. Their values may be secret."""
    names = [
        n for n in variables if n.startswith("OTEL_") and own.get(n, "") not in ("", variables[n])
    ]
    names += [ENDPOINT] if own.get(ENDPOINT) and not own.get(TRACES_ENDPOINT) else []
    if not names:
        return None
    return tr("All spans go to skillcov, which overrides {names}.", names=", ".join(sorted(names)))


def no_spans() -> str:
    """Say what to check, to a user whose agent sent nothing."""
    return tr(
        "No spans arrived. Check that the agent exports OTLP over HTTP, and that it flushes "
        "before it exits: docs/how-to/collect.md shows how."
    )


def _items(listed: str) -> list[str]:
    return [item for part in listed.split(",") if (item := part.strip())]
