"""Receives the spans of an agent that runs in another process, over OTLP/HTTP.

`server` answers the requests, `environment` points exporters at it, and `child` runs a command.
"""
