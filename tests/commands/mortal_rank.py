"""The command, with each rank noting its work in the folder NOTES, and one dying at step DIE_AT."""

import json
import os
import signal
from pathlib import Path

from tutelage.cli import main
from tutelage.models.teachers import Backbone
from tutelage.training import loop

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
train_step, to_input = loop.Trainer._train_step, Backbone.to_input


def note(**fact):
    with Path(os.environ["NOTES"], f"{SIZE}-{RANK}.jsonl").open("a") as file:
        print(json.dumps(fact), file=file)


def noted_step(self, model, step, raw):
    if RANK == 1 and str(step.number) == os.environ["DIE_AT"]:
        os.kill(os.getpid(), signal.SIGKILL)

    def noted_model(inputs, ids, temperature, progress):
        note(step=step.number, ids=ids.tolist(), temperature=temperature)
        return model(inputs, ids, temperature, progress)

    return train_step(self, noted_model, step, raw)


def noted_input(self, pixels, device):
    note(taught=len(pixels))
    return to_input(self, pixels, device)


loop.SECONDS_BETWEEN_CHECKPOINTS = 0
loop.Trainer._train_step, Backbone.to_input = noted_step, noted_input
main()
