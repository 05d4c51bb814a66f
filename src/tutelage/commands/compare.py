"""compare: every arm with every seed, on one pass of the teacher."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, Unpack

import torch

from tutelage._nouns import with_its_own_nouns
from tutelage._runtime.files import write_json
from tutelage._runtime.precision import with_gradients
from tutelage.errors import UserError
from tutelage.pages.compare_page import write_comparison_report
from tutelage.pipeline.arms import plan_experiment
from tutelage.pipeline.comparison_folder import checked_arms
from tutelage.pipeline.experiment import run_experiment
from tutelage.pipeline.request import without_module
from tutelage.runs.ownership import locked
from tutelage.runs.summary import Comparison
from tutelage.settings.keywords import Keywords
from tutelage.settings.signatures import showing_settings


@showing_settings
@with_gradients()
@with_its_own_nouns()
def compare(
    data: str | Path | None = None,
    out: str | Path = "runs/compare",
    *,
    arms: str | Sequence[str] | None = None,
    seeds: int | None = None,
    recipe: str | None = None,
    reference: str | None = None,
    held_out: Literal["val", "test"] | None = None,
    workers: int | None = None,
    equal_time: bool = False,
    config: str | Path | None = None,
    **options: Unpack[Keywords],
) -> Comparison:
    """Return what compare.json holds. The same call resumes, and runs only what is new.

    Parameters
    ----------
    data
        Class folders, a label file, or demo, cifar10, cifar100 or fashion-mnist.
    out
        The folder for results and the report.
    arms
        Curricula, baseline, or tables of the config file. By default baseline, shuffled and auto.
    seeds
        How many seeds each arm runs, counting up from `seed`. By default 3.
    recipe
        karakose2020: a published experiment's arms, seeds and settings.
    reference
        The arm that the others are measured against. By default baseline, shuffled or the first.
    held_out
        The split that decides. By default test if there is one. Use val to choose settings.
    workers
        How many runs go side by side. By default one a core, or 4 on a GPU.
    equal_time
        Also run each quicker arm for as long as the slowest takes, its teacher included.
    config
        A TOML file of settings and arms, which the keywords override.
    """
    if torch.distributed.is_torchelastic_launched():
        raise UserError("compare starts its own processes; run it without torchrun")
    if workers is not None and workers < 1:
        raise UserError(f"--workers must be at least 1, not {workers}")
    folder, (shared, module) = Path(out), without_module(options)
    experiment = plan_experiment(shared | {"data": data}, config, recipe, arms, seeds, reference)
    experiment = replace(experiment, arms=checked_arms(folder, experiment.arms))
    with locked(folder, experiment.shared.data):
        comparison = run_experiment(folder, experiment, module, held_out, workers, equal_time)
        write_json(folder / "compare.json", comparison)
        write_comparison_report(folder)
    return comparison
