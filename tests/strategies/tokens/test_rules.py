import re
from pathlib import Path

import pytest

from edgeproof.strategies.tokens.rules import TokenRules

PAGE = Path(__file__).parents[3] / "docs" / "tokens.md"
FIELDS = TokenRules.model_json_schema()["properties"]


@pytest.fixture(scope="module")
def documented():
    section = PAGE.read_text(encoding="utf-8").split("\n## Rules\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `\[?(\w+)]?` \| `?(.*?)`? \| (.*?) \|", section, re.MULTILINE)
    return {name: (default, bounds) for name, default, bounds in rows}


def test_the_manual_lists_every_field(documented):
    assert list(documented) == list(FIELDS)


@pytest.mark.parametrize("name", [name for name in FIELDS if name not in ("rank_by", "filters")])
def test_the_manual_gives_the_real_default_and_bounds(documented, name):
    field = FIELDS[name]
    if "enum" in field:
        bounds = ", ".join(f"`{choice}`" for choice in field["enum"])
    elif "minimum" in field:
        bounds = f"{field['minimum']} to {field['maximum']:,}"
    else:
        bounds = f"above {field['exclusiveMinimum']}, to {field['maximum']:,}"
    assert documented[name] == (str(field["default"]), bounds)
