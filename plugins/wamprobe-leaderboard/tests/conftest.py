import json

import pytest
from click.testing import CliRunner

from wamprobe_leaderboard._command import rank_study


@pytest.fixture
def study():
    """Runs the command and returns what it prints. Its errors are raised."""

    def run(*arguments):
        result = CliRunner().invoke(rank_study, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


@pytest.fixture
def table(tmp_path):
    """Saves a table, and returns the arguments that study its columns `looks` and `motion`."""

    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path, "--x", "looks", "--y", "motion"

    return save
