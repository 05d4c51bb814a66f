"""A published model's files, from a folder or from the Hugging Face hub."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError

from tutelage.errors import UserError, first_line


def hub_file(place: str, name: str, download: bool = True) -> Path | None:
    """None if the model has no such file. One that is in the hub's cache needs no network."""
    if Path(place).is_dir():
        return Path(place, name) if Path(place, name).exists() else None
    repository, _, revision = place.partition("@")
    try:
        found = try_to_load_from_cache(repository, name, revision=revision or None)
        if found is None and download:
            require_network(repository, f"the model {place}")
            found = hf_hub_download(repository, name, revision=revision or None)
    except UserError:
        raise
    except RemoteEntryNotFoundError:
        return None
    except Exception as error:  # The hub's client raises many unrelated types.
        raise UserError(
            f"the model {place} cannot be fetched. Check its name and the network connection. "
            f"({first_line(error)})"
        ) from error
    return Path(found) if isinstance(found, str) else None


def require_network(repository: str, name: str) -> None:
    """One short try, where a download would retry for most of a minute."""
    try:
        get_hf_file_metadata(hf_hub_url(repository.partition("@")[0], "config.json"), timeout=5)
    except HfHubHTTPError:  # The hub answered, and the download will say what is wrong.
        pass
    except Exception as error:
        raise UserError(
            f"{name} is not downloaded yet, and the Hugging Face hub cannot be reached. "
            f"Check the network connection, or give a local file. ({first_line(error)})"
        ) from error


def read_model_json(place: str, name: str) -> dict[str, Any] | None:
    if not (file := hub_file(place, name)):
        return None
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise UserError(f"{file} is not JSON: {error}") from None
