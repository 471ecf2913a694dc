import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from trailchain.cli import build_app


@pytest.fixture(scope="session")
def fixtures():
    return Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="session")
def data():
    """The folder of public logs, which are not part of the project."""
    if "TRAILCHAIN_DATA" not in os.environ:
        pytest.skip("TRAILCHAIN_DATA does not name the folder of public logs")
    return Path(os.environ["TRAILCHAIN_DATA"])


@pytest.fixture(scope="session")
def expected(data):
    return json.loads((data / "expected.json").read_text())


class Cli:
    def run(self, *arguments):
        return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)

    def text(self, *arguments):
        result = self.run(*arguments)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def error(self, *arguments):
        """The message of a run that must fail as a user's mistake."""
        result = self.run(*arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        return result.stderr


@pytest.fixture(scope="session")
def cli():
    return Cli()


def pytest_sessionfinish(session):
    """CI has every server, browser and data set, so a skipped test there is a test that was lost."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("TRAILCHAIN_NO_SKIPS"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
