"""A model, its optimisers and a record of progress, in one file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer

from tutelage._runtime.tensor_file import read_tensors, write_tensors


@dataclass(frozen=True)
class Checkpoint:
    file: Path
    model: nn.Module
    optimizers: Sequence[Optimizer]

    def save(self, record: Any) -> None:
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        for number, optimizer in enumerate(self.optimizers):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": value for name, value in state.items()}
        write_tensors(self.file, tensors, record)

    def restore(self) -> Any:
        """Load the model and optimisers and return the record, or None if nothing was saved."""
        if not self.file.exists():
            return None
        tensors, record = read_tensors(self.file)
        self.model.load_state_dict(_under("model/", tensors))
        for number, optimizer in enumerate(self.optimizers):
            parameters = [p for group in optimizer.param_groups for p in group["params"]]
            state: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for key, value in _under(f"{number}/", tensors).items():
                index, name = int(key.split("/")[0]), key.split("/")[1]
                # Fused optimisers need each state laid out in memory as its parameter is.
                like = parameters[index].detach() if value.ndim else value
                state[index][name] = like.clone().copy_(value)
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        return record


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): v for key, v in tensors.items() if key.startswith(prefix)}
