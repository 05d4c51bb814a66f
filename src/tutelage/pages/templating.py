"""Fills a page's template. Everything that goes in is escaped."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from tutelage._runtime.files import write_text
from tutelage.pages import numbers, robustness, versus, wording
from tutelage.settings.settings import PATH_SETTINGS

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("tutelage.pages"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {
    "numbers": numbers,
    "robustness": robustness,
    "versus": versus,
    "wording": wording,
}
_templates.filters |= {
    "percent": numbers.percent,
    "thousands": "{:,}".format,
    "base64": lambda data: base64.b64encode(data).decode(),
}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def write_page(file: Path, template: str, **values: Any) -> None:
    write_text(file, render(template, **values))


def without_folders(settings: dict[str, Any]) -> dict[str, Any]:
    """A page gets sent to other people, so it names files without the folders above them."""
    return {
        key: Path(value).name if key in PATH_SETTINGS else value for key, value in settings.items()
    }
