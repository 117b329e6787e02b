"""Traces that are logged as trees of spans: OpenTelemetry, Langfuse and LangSmith."""
