"""distill: source -> images -> teacher -> lessons -> recipe -> training -> files."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import Unpack

from tutelage._nouns import with_its_own_nouns
from tutelage._runtime.precision import with_gradients
from tutelage._runtime.progress import say
from tutelage._runtime.ranks import World, joined
from tutelage.data.corrections import write_corrections
from tutelage.pages.numbers import duration
from tutelage.pipeline import finish, resume
from tutelage.pipeline.decide import decide, student_for
from tutelage.pipeline.forecast import expected_seconds
from tutelage.pipeline.load import list_data, load, tried_out
from tutelage.pipeline.request import Request, read_request
from tutelage.pipeline.review import write_review
from tutelage.pipeline.teach import teach_samples
from tutelage.pipeline.train import make_job, say_epoch, say_recipe, train_student
from tutelage.recipe.checks import check
from tutelage.runs.folder import Run
from tutelage.runs.migrations.recipes import lacks_a_recipe, start_again
from tutelage.runs.ownership import locked, require_same_settings, taken_error
from tutelage.settings.keywords import Keywords
from tutelage.settings.settings import Settings
from tutelage.settings.signatures import showing_settings


@showing_settings
@with_gradients()
@with_its_own_nouns()
def distill(
    data: str | Path | None = None,
    out: str | Path | None = None,
    *,
    config: str | Path | None = None,
    **options: Unpack[Keywords],
) -> Run:
    """Train a student, export it and write a report. The same call resumes a stopped run.

    Parameters
    ----------
    data
        Class folders, a label file, or demo, cifar10, cifar100 or fashion-mnist.
    out
        The run folder. By default runs/ and the data's name, or the next version beside `from_run`.
    config
        A TOML file of settings, which the keywords override.
    """
    request = read_request(data, config, options)
    asked = request.settings
    run = Run(Path(out) if out else _usual_folder(asked))
    if asked.from_run and Path(asked.from_run).resolve() == run.path.resolve():
        raise taken_error(f"--out {run.path} is the run to start from", run.path)
    check(asked)
    require_same_settings(run, asked, run.path)
    with (
        joined(asked.device) as world,
        locked(run.path, asked.data) if world.is_first else nullcontext(),
    ):
        _fill(run, request, world)
        world.wait()
    return run


def _usual_folder(asked: Settings) -> Path:
    if not asked.from_run:
        return Path("runs", Path(asked.data or "").absolute().stem)
    parent = Path(asked.from_run).resolve()
    name, _, number = parent.name.rpartition("-v")
    is_numbered = name and number.isdecimal()
    return parent.with_name(f"{name}-v{int(number) + 1}" if is_numbered else f"{parent.name}-v2")


def _fill(run: Run, request: Request, world: World) -> None:
    """Every rank takes part in the work, and the first alone writes."""
    began, asked, scorers = time.perf_counter(), request.settings, [request.settings.scorer]
    listing = list_data(resume.with_earlier_task(asked, run), scorers, world)
    side, corrections = listing.image_side, listing.corrections
    chosen = tried_out(student_for(run, asked, listing), asked.start_size)
    samples, plan = load(request, listing, scorers, [chosen], resume.earlier_teacher(run), world)
    samples = resume.as_the_run_read_them(run, samples, plan, world)
    with resume.keeping_decisions(run, corrections, bool(asked.corrections)):
        splits = resume.earlier_splits(run, samples, plan, run.path)
    if world.agree(run.is_finished and run.weights.exists()):
        if world.is_first:
            finish.keep_finished(run, samples, splits, corrections)
        return
    if world.agree(lacks_a_recipe(run)):
        splits = None
        if world.is_first:
            start_again(run)
    loading = time.perf_counter() - began
    if world.is_first and not (run.checkpoint.exists() or samples.is_text):
        seconds = expected_seconds(asked, chosen, samples, side, plan, world)
        say(f"This should take about {duration(seconds)} more.")

    taught = teach_samples(asked, samples, plan, scorers, [chosen], splits, world)
    splits, difficulty = taught.splits, taught.difficulty[asked.scorer]
    recipe = world.agree(
        world.is_first and decide(run, asked, chosen, samples, side, plan, taught, world)
    )
    say_recipe(recipe)
    if run.checkpoint.exists():
        say("Resuming from the last checkpoint")
    if world.is_first:
        write_corrections(run.decisions, corrections)
        write_review(run.scores, samples, corrections, splits, taught.lessons, difficulty)

    parent = Run(Path(asked.from_run)) if asked.from_run else None
    job = make_job(recipe, samples, taught, {"val": splits.fair(splits.val)}, parent)
    student, record = train_student(job, run.checkpoint, world, say_epoch)
    if world.is_first:
        found = finish.ship_student(run, student, job, samples, taught, world)
        summary = finish.summarise(run, student, job, record, samples, plan, taught, found, world)
        if parent and "agreement" not in summary["student"]:
            summary["against"] = finish.against_parent(parent, samples, splits, found)
        total = time.perf_counter() - began + record.earlier_seconds
        summary["seconds"] |= {"load": loading, "total": total}
        finish.close_run(run, summary)
