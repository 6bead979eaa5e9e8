"""Reports as a piece of someone else's page, such as a notebook. It has no script, and takes that page's colours."""

import re
from collections.abc import Iterator
from dataclasses import replace

from edgeproof.reports import blocks as b
from edgeproof.reports.render.html import environment

_MOST_ROWS = 10
_CUT = "These are the {keep} {kept:,} of {total:,} rows. ep.save writes the whole report."


def html_fragment(report: b.Report) -> str:
    text = environment().get_template("fragment.html").render(report=report, blocks=list(_static(report.blocks)))
    # A notebook would list real headings in its table of contents.
    text = re.sub(r"</h[1-3]>", "</div>", re.sub(r"<h([1-3])[^>]*>", r'<div class="h\1">', text))
    return re.sub(r"\s*\n\s*", " ", text).strip()


def _static(blocks: b.Blocks) -> Iterator[b.Block]:
    """Without what needs a script."""
    for block in blocks:
        match block:
            case None | b.Drawing() | b.Note(style="hint"):
                pass
            case b.Section() | b.Part() | b.Row():
                if inner := list(_static(block.blocks)):
                    yield replace(block, blocks=inner)
            case b.ReportTable():
                columns = [column._replace(detail=False) for column in block.columns]
                yield replace(block.shortened(_MOST_ROWS), columns=columns, page_rows=_MOST_ROWS, cut_note=_CUT)
            case _:
                yield block
