"""Keeps a `CurriculumSampler` in Lightning's checkpoints."""

from typing import Any

from tutelage.curriculum.sampler import CurriculumSampler
from tutelage.errors import UserError
from tutelage.integrations.loader import LessonLoader

try:
    from lightning.pytorch import Callback, LightningModule, Trainer
except ImportError as error:
    raise ImportError("this needs Lightning: pip install 'tutelage[lightning]'") from error


class SamplerCheckpoint(Callback):
    """Restores the sampler's place and difficulties before the loader's workers draw from it.

    Lightning's own way of restoring a loader is passed over at the end of an epoch, and whenever
    `configure_optimizers` has read `trainer.estimated_stepping_batches`.
    """

    def __init__(self, sampler: CurriculumSampler | LessonLoader) -> None:
        self.sampler = sampler.curriculum_sampler if isinstance(sampler, LessonLoader) else sampler
        self._epoch = self._drawn = 0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not getattr(trainer.train_dataloader, "batch_size", None):
            raise UserError("SamplerCheckpoint needs one training DataLoader, with a batch_size")

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        # The sampler's own count runs ahead of training by what the workers have prefetched.
        loader: Any = trainer.train_dataloader
        if self._epoch != self.sampler.epoch:
            self._epoch, self._drawn = self.sampler.epoch, 0
        self._drawn += loader.batch_size * self.sampler.num_replicas
        if batch_idx + 1 >= trainer.num_training_batches:
            self._epoch, self._drawn = self._epoch + 1, 0

    def state_dict(self) -> dict[str, Any]:
        return self.sampler.state_dict() | {"epoch": self._epoch, "drawn": self._drawn}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.sampler.load_state_dict(state_dict)
        self._epoch, self._drawn = state_dict["epoch"], state_dict["drawn"]
