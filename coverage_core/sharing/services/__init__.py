"""Pulls production traces from tracing services, through their HTTP APIs.

To add a service, write a `Service` in a module of its own, name it in `fetching.SERVICES`, and add
its word to `SERVICE_NAMES` in `skillmap/sources.py`.
"""
