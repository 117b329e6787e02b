"""Checks how an agent behaves, with task scripts, graders, mocks and mutations."""

TASK_SUFFIXES = (".task.yaml", ".task.yml")
