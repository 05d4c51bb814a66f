"""What a command was asked: options, over a TOML file, over an earlier run, over defaults."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from tutelage.errors import UserError
from tutelage.runs.inheritance import inherited
from tutelage.runs.migrations.configs import whole_config
from tutelage.settings.settings import (
    MODULE_PREFIX,
    PATH_SETTINGS,
    Settings,
    is_there,
    parse_settings,
)


class Request(NamedTuple):
    settings: Settings
    module: nn.Module | None
    """A teacher that was given as a module."""


def read_request(
    data: str | Path | None, config: str | Path | None, options: Mapping[str, Any]
) -> Request:
    options, module = without_module(options)
    from_file = parse_settings(read_config(config), f"{config}: ").given()
    given = from_file | parse_settings(options | {"data": data}).given()
    if parent := given.get("from_run"):
        given = inherited(parent, given.get("data")) | given
    return Request(parse_settings(given), module)


def without_module(options: Mapping[str, Any]) -> tuple[dict[str, Any], nn.Module | None]:
    """A teacher that was given as a module leaves its class's name among the options."""
    if not isinstance(module := options.get("teacher"), nn.Module):
        return dict(options), None
    return {**options, "teacher": MODULE_PREFIX + type(module).__name__}, module


def read_config(path: str | Path | None) -> dict[str, Any]:
    """A TOML file's values, with dashes in keys as underscores. Paths start from its folder."""
    if path is None:
        return {}
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"--config {path} cannot be read as TOML: {error}") from None
    folder = Path(path).parent
    if (folder / "fingerprint.txt").exists() and Path(path).name == "config.toml":
        table = whole_config(table)
    return _normalised(table, folder)


def _normalised(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    values = {key.replace("-", "_"): value for key, value in table.items()}
    for key in PATH_SETTINGS:
        if isinstance(values.get(key), str) and is_there(folder / values[key]):
            values[key] = str(folder / values[key])
    if isinstance(values.get("arms"), dict):
        values["arms"] = {
            name: _normalised(arm, folder) if isinstance(arm, dict) else arm
            for name, arm in values["arms"].items()
        }
    return values
