"""Named tensors and a little JSON in one safetensors file. Nothing is pickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from tutelage._runtime.files import replacing
from tutelage.errors import UserError


def write_tensors(path: Path, tensors: Mapping[str, Tensor], facts: Any) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as scratch:
        scratch.touch()
        usual_permissions = scratch.stat().st_mode
        try:
            save_file(plain, scratch, {"tutelage": json.dumps(facts)})
        except SafetensorError as error:
            raise UserError(f"cannot write {path}: {error}") from None
        scratch.chmod(usual_permissions)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    """The tensors, mapped into memory, and the JSON; None if another program wrote the file."""
    try:
        with safe_open(path, "pt") as file:
            names, metadata = file.keys(), file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in names}
    except SafetensorError as error:
        raise UserError(f"{path} is damaged, or is no safetensors file: {error}") from None
    return tensors, json.loads(metadata.get("tutelage", "null"))
