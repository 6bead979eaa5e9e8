import json
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from edgeproof.cli import model_options as flags
from edgeproof.cli import options
from edgeproof.execution.settings import Settings
from edgeproof.llm.settings import ModelSettings
from tests.llm.asking import ask


def run(*arguments):
    app, made = typer.Typer(), []

    @app.command()
    def command(
        context: typer.Context,
        model: flags.Model = None,
        base_url: flags.BaseUrl = None,
        estimate: flags.Estimate = False,
        budget_usd: flags.Budget = None,
        as_json: options.Json = False,
        home: options.Home = Path(),
    ):
        made.append(flags.model_of(context))
        if estimate:
            flags.show_estimate([ask(made[0])], as_json, "A note.")

    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return made[0], result.stdout


def test_there_is_no_model_unless_one_is_named():
    assert run()[0] is None


def test_the_workspaces_address_and_cutoff_stay_with_its_own_model():
    Path("edgeproof.toml").write_text('model = "ollama/a"\nbase_url = "http://localhost:1"\nmodel_cutoff = 1970-01-02')
    models = [run(*arguments)[0] for arguments in ([], ["--model", "ollama/b"], ["--model", "anthropic/c"])]
    assert [(model.settings.base_url, model.cutoff) for model in models] == [
        ("http://localhost:1", 86_400_000),
        ("http://localhost:1", None),
        (None, None),
    ]


@pytest.mark.parametrize("as_json", [True, False])
def test_an_estimate_is_shown(model_server, as_json):
    arguments = ["--model", "openai/gpt-4o-mini", "--base-url", model_server.url("openai"), "--budget", "0"]
    _, output = run(*arguments, "--estimate", *["--json"] * as_json)
    assert "A note." in output
    assert json.loads(output)["cost_usd"] > 0 if as_json else "about $0.000" in output


def test_every_setting_is_documented_and_has_a_name_of_its_own():
    text = (Path(__file__).parents[2] / "docs/models.md").read_text()
    assert [name for name in ModelSettings.model_fields if f"`{name}`" not in text] == []
    assert not ModelSettings.model_fields.keys() & Settings.model_fields.keys()
