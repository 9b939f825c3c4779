"""Renders the HTML report from its templates."""

import base64
import gzip
import hashlib
import json
from collections import defaultdict
from importlib import resources
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from opmatrix.results.causes.wording import fields, title_of
from opmatrix.results.changes import Changes, case_count
from opmatrix.results.legend import MARKS, tally
from opmatrix.results.merge import MergedReport, missing_shards
from opmatrix.results.merged_text import retry_of
from opmatrix.results.page.cases import CaseList
from opmatrix.results.page.drawing import distinct, draw, extents
from opmatrix.results.page.grid import grid_of
from opmatrix.results.summary import counted, duration, large_cases
from opmatrix.results.support.cells import LEGEND
from opmatrix.results.support.tables import HOW_TO_READ, scope_of, support_of
from opmatrix.results.text import plain

_BATCH = 50
"""How many failures are compressed together. The first batch is also in the page as plain HTML."""
_STYLES = ("theme.css", "tables.css", "cases.css", "narrow.css")
_SCRIPTS = ("data.js", "rows.js", "filters.js")


def merged_page(merged: MergedReport, changes: Changes | None) -> str:
    support = support_of(merged)
    templates, cases = _templates(), CaseList(merged, changes, support.columns)
    card = templates.get_template("failure.html")
    batches = [
        _packed([card.render(case=case) for _, case in cases.failures[start : start + _BATCH]])
        for start in range(0, len(cases.failures), _BATCH)
    ]
    absent: dict[str, list[str]] = defaultdict(list)
    for job, _, names in missing_shards(merged.runs):
        absent[job] += names
    attempts = [run for each in merged.shards for run in (each.run, *each.replaced)]
    style, script = _static(_STYLES), _static(_SCRIPTS)
    return templates.get_template("page.html").render(
        merged=merged,
        groups=merged.groups,
        changes=changes,
        cases=cases,
        counts=tally(case for _, case in merged.cases),
        support=support,
        scope=" ".join(scope_of(merged)),
        grid=grid_of(support.tables),
        large=large_cases(case for _, case in merged.cases),
        absent_shards=absent,
        longest=max((run.seconds for run in attempts), default=0) or 1,
        batch=_BATCH,
        data=Markup(json.dumps({"cases": _packed(cases.columns()), "batch": _BATCH, "failures": batches})),
        style=style,
        script=script,
        policy=Markup(
            f"default-src 'none'; base-uri 'none'; form-action 'none'; "
            f"style-src '{_digest(style)}'; script-src '{_digest(script)}'"
        ),
    )


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("opmatrix.results.page"),
        autoescape=True,
        finalize=lambda value: plain(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals |= {"MARKS": MARKS, "LEGEND": LEGEND, "HOW_TO_READ": HOW_TO_READ, "link": _link}
    templates.filters |= {
        each.__name__: each
        for each in (case_count, counted, distinct, draw, duration, extents, retry_of, tally, title_of)
    }
    templates.filters["fields_of"] = fields
    templates.filters["number"] = "{:,}".format
    return templates


def _link(**filters: str) -> str:
    """Returns a link that sets these filters. They are in the address, so Back and sharing both work."""
    return f"#{urlencode({name: plain(value) for name, value in filters.items() if value})}"


def _packed(document: object) -> str:
    """Compresses JSON for the script, into Base64, which has no character that could close the element."""
    text = json.dumps(document, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=5, mtime=0)).decode()


def _static(names: tuple[str, ...]) -> Markup:
    folder = resources.files("opmatrix.results.page") / "static"
    return Markup("\n".join((folder / name).read_text(encoding="utf-8") for name in names))


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
