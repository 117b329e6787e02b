"""`pytest --skillcov-audit` runs tests again with a skill's tools broken, to see if they notice.

In the main process, `rounds` chooses the trials. Where tests run, `running` carries them out: a
`Recording` keeps what the tools answered in the normal run, and a `Breaker` answers in their place.
`coverage/guards.py` judges the results.
"""
