import pytest

from tests.plugin.conftest import Suite


class AuditedSuite(Suite):
    def audit(self, *arguments, **how):
        return self.run("--skillcov-audit", *arguments, **how)

    def guarded(self):
        return {skill.id: skill.guarded for skill in self.report().skills}

    def findings(self):
        return {skill.id: skill.audit.finding for skill in self.report().skills}


@pytest.fixture
def suite(inner_pytest, monkeypatch, repository):
    monkeypatch.setenv("PYTHONPATH", str(repository))
    return AuditedSuite(inner_pytest)
