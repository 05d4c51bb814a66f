"""A published model's files, from a folder or from the Hugging Face hub."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError

from tutelage.errors import UserError


def hub_file(place: str, name: str, download: bool = True) -> Path | None:
    """None if the model has no such file. One that is in the hub's cache needs no network."""
    if Path(place).is_dir():
        return Path(place, name) if Path(place, name).exists() else None
    repository, _, revision = place.partition("@")
    try:
        found = try_to_load_from_cache(repository, name, revision=revision or None)
        if found is None and download:
            found = hf_hub_download(repository, name, revision=revision or None)
    except RemoteEntryNotFoundError:
        return None
    except Exception as error:  # The hub's client raises many unrelated types.
        raise UserError(
            f"the model {place} cannot be fetched. Check its name and the network connection. "
            f"({str(error).splitlines()[0]})"
        ) from error
    return Path(found) if isinstance(found, str) else None


def read_model_json(place: str, name: str) -> dict[str, Any] | None:
    if not (file := hub_file(place, name)):
        return None
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise UserError(f"{file} is not JSON: {error}") from None
