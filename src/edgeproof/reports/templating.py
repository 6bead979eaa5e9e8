"""Fills the templates. Whatever goes into one is escaped for its format, HTML or Markdown."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment

# Only what Markdown would act on, so that the file also reads well as it is.
_MARKDOWN = re.compile(
    r"""
      [\\`*\[\]<>|~&\#@]
    | (?<![^\W_])_ | _(?![^\W_])    # emphasis, which cannot start inside a word
    | \$(?!\d)                      # mathematics
    | :(?=//) | (?<=www)\.          # bare links
    | ^[-+](?![\d$])                # a list or a rule
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?=\s|$)")


def render(template: str, **values: object) -> str:
    return _environment(markdown=template.endswith(".md")).get_template(template).render(values)


@cache
def _environment(*, markdown: bool) -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    def as_markdown(value: object) -> Markup:
        return value if isinstance(value, Markup) else Markup(_escape_markdown(str(value)))

    environment = Environment(
        loader=PackageLoader("edgeproof.reports"),
        autoescape=True,
        finalize=as_markdown if markdown else None,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["plotly_script"] = lambda: Markup(_plotly_script())
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _escape_markdown(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", text))


def _plotly_script() -> str:
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs())
