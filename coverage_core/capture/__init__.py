"""Watches an agent that runs in the test's process, and lets a test answer for its tools.

`hooks` attaches a source to each framework that the suite imports. The sources note what they see
on the running test's `Heard`, and `summary` turns that into one trace. Production code imports
this package for the decorator, so this file imports nothing.
"""
