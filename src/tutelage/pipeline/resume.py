"""Going on with what a folder holds, which must be work on these images and this teacher."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from tutelage._runtime.progress import say
from tutelage._runtime.ranks import World
from tutelage.data.corrections import Corrections, beyond, write_corrections
from tutelage.data.splits import Splits
from tutelage.errors import UserError
from tutelage.pipeline.class_names import Naming
from tutelage.pipeline.teacher_plan import TeacherPlan
from tutelage.recipe.recipe import TeacherChoice
from tutelage.runs.config import networks_of
from tutelage.runs.corrections import decisions_of
from tutelage.runs.decision import stored_splits
from tutelage.runs.folder import IMAGES, NAMING, OTHERS, PARENT, TEACHER, Run
from tutelage.runs.migrations.pixels import as_first_read
from tutelage.runs.migrations.splits import recovered_splits
from tutelage.runs.ownership import require_same_inputs
from tutelage.samples.sample_set import SampleSet
from tutelage.settings.settings import Settings


def fingerprints(samples: SampleSet, plan: TeacherPlan | None) -> dict[str, str]:
    return {
        IMAGES: samples.fingerprint.hex(),
        TEACHER: plan.teacher.identity.hex() if plan else "none",
        NAMING: plan.naming.hex() if isinstance(plan, Naming) else "none",
        OTHERS: samples.others.fingerprint.hex() if samples.others else "none",
        PARENT: samples.parent.weights.hex() if samples.parent else "none",
    }


def earlier_teacher(*runs: Run) -> TeacherChoice | None:
    return next((networks_of(run.settings)[1] for run in runs if run.config.exists()), None)


def with_earlier_task(asked: Settings, *runs: Run) -> Settings:
    """Work that goes on is not asked again whether its data is multi-label."""
    stored = (run.settings["multi_label"] for run in runs if run.config.exists())
    if asked.multi_label is not None or (multi_label := next(stored, None)) is None:
        return asked
    return asked.model_copy(update={"multi_label": multi_label})


def as_the_run_read_them(
    run: Run, samples: SampleSet, plan: TeacherPlan | None, world: World
) -> SampleSet:
    # A text teacher's descriptions are in today's order.
    return as_first_read(run, samples, run.is_finished or not isinstance(plan, Naming), world)


def earlier_splits(
    run: Run, samples: SampleSet, plan: TeacherPlan | None, out: Path
) -> Splits | None:
    """Those of the work in `run`, if it holds any."""
    if not run.config.exists():
        return None
    now = fingerprints(samples, plan)
    if stored := stored_splits(run):
        splits = stored[1]
    else:
        splits, now[IMAGES] = recovered_splits(run, samples)
        splits = replace(splits, labels=samples.labels)
    require_same_inputs(run, now, out)
    return splits


@contextmanager
def keeping_decisions(run: Run, given: Corrections, from_an_option: bool) -> Iterator[None]:
    """If the run is refused, the command for a new one brings its corrections along."""
    try:
        yield
    except UserError as error:
        if not (place := _place_of_all_decisions(run, given, from_an_option)):
            raise
        raise UserError(
            f"{error}, and --corrections {place} to keep your corrections",
            retry={**error.retry, "corrections": str(place)},
        ) from None


def _place_of_all_decisions(run: Run, given: Corrections, from_an_option: bool) -> Path | None:
    """The run's folder, if it holds decisions that this command lacks."""
    held = decisions_of(run)
    if not (held or from_an_option) and "corrections" in run.settings:
        return Path(run.settings["corrections"])  # It names images by their paths.
    if not beyond(held, given):
        return None
    if from_an_option:
        _keep_in(run, beyond(given, held))
    return run.path


def _keep_in(run: Run, corrections: Corrections) -> None:
    if corrections:
        names = (run.path / f"corrections.{number}.json" for number in count(1))
        write_corrections(file := next(it for it in names if not it.exists()), corrections)
        say(f"The corrections that you gave are now also in {file}, beside that run's own.")
