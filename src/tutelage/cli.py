"""Argument parsing and printing. Each command imports what it needs, so that --help is quick."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, CycloptsError, Parameter
from pydantic import ValidationError
from rich.console import Console
from rich.table import Column, Table

import tutelage
from tutelage._nouns import about_texts
from tutelage._runtime.memory import memory_explained
from tutelage._runtime.progress import is_first_process, say
from tutelage.errors import UserError
from tutelage.pages import comparison_wording, evaluation, versus, wording
from tutelage.pages.ways_out import ways_out
from tutelage.runs.summary import USUAL_FRAMES, Evaluation, ModelFigures, Summary
from tutelage.settings.settings import Settings, explain

app = App(
    name="tutelage",
    help="From images or texts to a small, fast classifier, taught by a large one.",
    version=lambda: version("tutelage"),
    help_format="plaintext",
    result_action="return_value",
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
)
Flag = Annotated[bool, Parameter(negative=())]
Options = Annotated[Settings | None, Parameter(name="*", group="Settings")]


@app.command(sort_key=1)
def distill(
    source: Annotated[str | None, Parameter(name="DATA")] = None,
    /,
    *,
    out: Path | None = None,
    parent: Annotated[str | None, Parameter(name="--from")] = None,
    config: Path | None = None,
    options: Options = None,
) -> None:
    """Train a student, export it to ONNX and write a report. The same command resumes.

    Parameters
    ----------
    source
        Class folders, a label file, or demo, cifar10, cifar100 or fashion-mnist.
    out
        The run folder. By default runs/ and the data's name.
    parent
        Make the next version of this run, with its splits, corrections and settings.
    config
        A TOML file of settings, which options override.
    """
    given: Any = _given(source, options) | ({"from_run": parent} if parent else {})
    run = tutelage.distill(out=out, config=config, **given)
    if not is_first_process():
        return
    summary = run.summary
    worded = _wording_for(summary)
    teacher = {"teacher": summary["teacher"]} if wording.has_a_teacher(summary) else {}
    _print_models({**teacher, "student": summary["student"]}, summary)
    for line in wording.caveats(summary):
        print(worded(line))
    if "against" in summary:
        print(*map(worded, versus.versus_lines(summary["against"])), sep="\n")
    if suspects := summary["counts"]["suspects"]:
        print(f"Suspect labels: {suspects:,}, marked in {run.scores}")
    if run.review.exists():
        print(f"Review: {run.review}")
    print(f"Model:  {run.onnx}\nReport: {run.report}")


@app.command(sort_key=2)
def score(
    source: Annotated[str | None, Parameter(name="DATA")] = None,
    /,
    *,
    out: Path = Path("scores.csv"),
    config: Path | None = None,
    options: Options = None,
) -> None:
    """Write each image's difficulty, and mark the labels that look wrong. Trains no student.

    Parameters
    ----------
    source
        Class folders, a label file, or demo, cifar10, cifar100 or fashion-mnist.
    out
        The CSV file to write. You can correct its labels, and give it back as DATA.
    config
        A TOML file of settings, which options override.
    """
    lessons = tutelage.score(out=out, config=config, **_given(source, options))
    if is_first_process():
        print(
            f"Suspect labels: {int(lessons.suspect.sum()):,} of {len(lessons):,}, marked in {out}"
        )
        print(f"Review: {tutelage.Run(out.parent).review}")


@app.command(sort_key=3)
def compare(
    source: Annotated[str | None, Parameter(name="DATA")] = None,
    /,
    *,
    out: Path = Path("runs/compare"),
    arms: str | None = None,
    seeds: int | None = None,
    recipe: str | None = None,
    reference: str | None = None,
    held_out: Literal["val", "test"] | None = None,
    workers: int | None = None,
    equal_time: Flag = False,
    config: Path | None = None,
    options: Options = None,
) -> None:
    """Test curricula against each other, with paired seeds. The same command resumes.

    Parameters
    ----------
    source
        Class folders, a label file, or demo, cifar10, cifar100 or fashion-mnist.
    out
        The folder for results and the report.
    arms
        Curricula, baseline, or tables of the config file, with commas between them.
        By default baseline,shuffled,auto.
    seeds
        How many seeds each arm runs, counting up from --seed. By default 3.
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
        A TOML file of settings and arms, which options override.
    """
    comparison = tutelage.compare(
        out=out,
        arms=arms,
        seeds=seeds,
        recipe=recipe,
        reference=reference,
        held_out=held_out,
        workers=workers,
        equal_time=equal_time,
        config=config,
        **_given(source, options),
    )
    _print_table(comparison_wording.arm_header(comparison), comparison_wording.arm_rows(comparison))
    print(
        *comparison_wording.verdicts(comparison),
        comparison_wording.teacher_time(comparison),
        sep="\n",
    )
    print(f"Report: {out / 'report.html'}")


@app.command(sort_key=4)
def predict(
    run: Path,
    paths: list[str],
    /,
    *,
    top_k: int | None = None,
    min_confidence: float | None = None,
    reject_unfamiliar: bool | None = None,
    unfamiliar_above: float | None = None,
    sort_into: Path | None = None,
    heat_maps: Path | None = None,
    text_column: str | None = None,
) -> None:
    """Classify images, and print path,label,confidence as CSV.

    With a limit, two more columns give each row's class and why an image was declined.

    Parameters
    ----------
    run
        A run folder, or a file that Tutelage exported.
    paths
        Image files, or folders to search at any depth.
        For texts: a table, a file with one on each line, or the text itself.
    top_k
        How many rows each image gets, the likeliest first. By default one, or one for each tag.
    min_confidence
        Below this, the label is left empty.
    reject_unfamiliar
        Leave the label empty for an image that is unlike the training images.
    unfamiliar_above
        The same, with this limit in place of the model's own.
    sort_into
        Copy each image into its class's folder here, or into unsure by the run's own limits.
    heat_maps
        A folder for pictures of what drove each answer.
    text_column
        The column of a table that holds the texts, if several might.
    """
    from tutelage.data.tables.safe_csv import write_table

    found = tutelage.predict(
        run,
        paths,
        top_k=top_k,
        min_confidence=min_confidence,
        reject_unfamiliar=reject_unfamiliar,
        unfamiliar_above=unfamiliar_above,
        sort_into=sort_into,
        heat_maps=heat_maps,
        text_column=text_column,
    )
    may_decline = min_confidence or reject_unfamiliar or unfamiliar_above or sort_into
    header = ("path", "label", "confidence", "guess", "reason")[: 5 if may_decline else 3]
    rows = (
        (it.path, it.label, f"{it.confidence:.4f}", it.guess, it.reason)[: len(header)]
        for it in found
    )
    first = next(rows, None)
    if first is None:
        raise UserError("none of the files could be read as an image")
    write_table(sys.stdout, header, chain([first], rows))


@app.command(sort_key=5)
def evaluate(
    run: Path,
    source: Annotated[str, Parameter(name="DATA")],
    /,
    *,
    split: Literal["train", "val", "test"] | None = None,
    root: Path | None = None,
    label_column: str | None = None,
    text_column: str | None = None,
    against: Path | None = None,
    min_confidence: float = 0.0,
    reject_unfamiliar: Flag = False,
    unfamiliar_above: float | None = None,
    others: Path | None = None,
    frames: int = USUAL_FRAMES,
    as_json: Annotated[bool, Parameter(name="--json", negative=())] = False,
) -> None:
    """Measure the shipped model on labelled images.

    Parameters
    ----------
    run
        A run folder, or a file that Tutelage exported.
    source
        Class folders, a label file, or the name of a data set.
    split
        The one split of DATA to use. By default all.
    root
        The folder that a label file's relative paths start from.
    label_column
        The column that holds the labels, if several might. For a folder, folder or subfolder.
    text_column
        The column that holds the texts, if several might.
    against
        An older run or file, for a verdict on whether this model is better.
    min_confidence
        Also measure what is left if answers below this confidence are declined.
    reject_unfamiliar
        The same, for images that are unlike the training images.
    unfamiliar_above
        The same, with this limit in place of the model's own.
    others
        A folder of images of none of the classes, which should be declined.
    frames
        How many images to try with blur, noise and a camera's other flaws. 0 for none.
    as_json
        Print every figure as JSON.
    """
    found = tutelage.evaluate(
        run,
        source,
        root=root,
        label_column=label_column,
        text_column=text_column,
        split=split,
        against=against,
        min_confidence=min_confidence,
        reject_unfamiliar=reject_unfamiliar,
        unfamiliar_above=unfamiliar_above,
        others=others,
        frames=frames,
    )
    if as_json:
        print(json.dumps(found, indent=1))
        return
    worded = _wording_for(found)
    print(*map(worded, evaluation.head_lines(found)), sep="\n")
    for header, rows in evaluation.tables(found):
        print()
        _print_table(list(map(worded, header)), rows)


@app.command(sort_key=6)
def export(
    run: Path,
    /,
    *,
    kind: Annotated[Literal["onnx", "litert"], Parameter(name="--format")] = "onnx",
    int8: Flag = False,
    data: str | None = None,
) -> None:
    """Write the model in 8 bits or for phones, if it keeps its accuracy.

    Parameters
    ----------
    run
        A run folder.
    kind
        litert writes a .tflite file for Android, MediaPipe and the Raspberry Pi.
    int8
        A quarter of the size: 8-bit weights for onnx, and 8-bit integers throughout for litert.
    data
        Where the run's images are now, if they have moved.
    """
    folder = tutelage.Run(run)
    summary = folder.summary
    if kind == "litert":
        found = tutelage.export_litert(run, data, int8=int8)
        file = folder.litert_int8 if int8 else folder.litert
    elif int8:
        found, file = tutelage.export_int8(run, data), folder.int8
    else:
        raise UserError(f"the float model is {folder.onnx} already; add --int8 or --format litert")
    _print_models(found, summary)
    print(f"Model: {file}")


@app.command(sort_key=7)
def review(run: Path, /, *, port: int = 0, browser: bool = True) -> None:
    """Serve the review page on this machine, with every image. Stop it with Ctrl-C.

    Parameters
    ----------
    run
        A run folder, or the file that score wrote.
    port
        By default any free one.
    browser
        Whether to open the page.
    """
    tutelage.review(run, port=port, browser=browser)


def _wording_for(figures: Summary | Evaluation) -> Callable[[str], str]:
    return about_texts if figures["modality"] == "text" else str


def _given(source: str | None, options: Settings | None) -> dict[str, Any]:
    return (options.given() if options else {}) | ({"data": source} if source else {})


def _print_models(models: Mapping[str, ModelFigures], summary: Summary) -> None:
    rows = [
        [role, *wording.model_cells(model)]
        for role, model in models.items()
        if wording.share_right(model) is not None
    ]
    _print_table(wording.model_header(summary, models), rows)


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(*(Column(name, overflow="fold") for name in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160
    ).print(table)


def main(arguments: Sequence[str] | None = None) -> None:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with memory_explained():
            app(arguments, exit_on_error=False, print_error=False)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except UserError as error:
        words = sys.argv[1:] if arguments is None else arguments
        _fail(str(error) + ways_out(words, error))
    except CycloptsError as error:
        cause = error.__cause__
        _fail(explain(cause, as_option=True) if isinstance(cause, ValidationError) else str(error))
    except OSError as error:
        if not error.strerror:
            raise
        _fail(f"{error.strerror}: {error.filename}. Put that right; the same command goes on.")
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from the last checkpoint.")
        sys.exit(130)


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
