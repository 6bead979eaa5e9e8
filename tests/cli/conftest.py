import json

import pytest
from typer.testing import CliRunner

from edgeproof.cli import app


@pytest.fixture
def edgeproof():
    """Runs a command line, and gives its result."""
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.fixture
def document(edgeproof):
    """Runs a command line with --json, and gives what it printed."""

    def run(line):
        result = edgeproof(f"{line} --json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return run
