import pytest


@pytest.fixture
def short_expect_timeout(monkeypatch):
    """For tests in which an expectation never holds."""
    monkeypatch.setattr("dsh_conformance.steps.expectations.EXPECT_TIMEOUT_SECONDS", 2)
