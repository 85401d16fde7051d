"""A template with its styles, scripts and data inlined."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from tmaflow.views import words

_PAGES = Path(__file__).parent / "pages"


def render(page: str, template: str = "page", **content: Any) -> str:
    """Fill a `template` of a `page` with `content`. All its scripts run as one, `start.js` last."""
    script = _joined(page, "js")
    return (
        _templates()
        .get_template(f"{page}/{template}.html")
        .render(
            style=_joined(page, "css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            **content,
        )
    )


def compile_templates(page: str) -> None:
    """Do beforehand what takes most of the time in filling a `page`'s templates."""
    for template in _PAGES.glob(f"{page}/*.html"):
        _templates().get_template(f"{page}/{template.name}")


def live_page() -> str:
    """Return the page of `tmaflow watch`, which asks its own server for the traffic."""
    return render("live")


def _joined(page: str, suffix: str) -> str:
    files = [f for folder in ("shared", page) for f in sorted(_PAGES.glob(f"{folder}/*.{suffix}"))]
    files.sort(key=lambda file: file.stem == "start")
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # each is filled once, and optimising takes longer than that
    )
    templates.filters.update(words.FILTERS)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates
