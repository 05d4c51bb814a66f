"""Fills a page's template. Everything that goes in is escaped."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream

from tutelage._nouns import about_texts
from tutelage._runtime.files import write_text
from tutelage.pages import comparison_wording, numbers, robustness, versus, wording
from tutelage.settings.settings import PATH_SETTINGS

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("tutelage.pages"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {
    "comparison_wording": comparison_wording,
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


class _AboutTexts(Extension):
    """Exchanges the nouns in a page's own words, and in nothing that is put into it."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            is_prose = token.type == "data" and str(stream.name).endswith(".html")
            yield token._replace(value=about_texts(token.value)) if is_prose else token


_for_texts = _templates.overlay(extensions=[_AboutTexts])


def render(template: str, is_text: bool = False, **values: Any) -> str:
    """`worded` does the same for a sentence of ours that is put in."""
    values |= {"is_text": is_text, "worded": about_texts if is_text else str}
    return (_for_texts if is_text else _templates).get_template(template).render(values)


def write_page(file: Path, template: str, **values: Any) -> None:
    write_text(file, render(template, **values))


def without_folders(settings: dict[str, Any]) -> dict[str, Any]:
    """A page gets sent to other people, so it names files without the folders above them."""
    return {
        key: Path(value).name if key in PATH_SETTINGS else value for key, value in settings.items()
    }
