import shlex
from functools import partial

import openpyxl
import pytest
from samples import COLOURS, read_rows, write_classes, write_image, write_rows

import tutelage
from tutelage.teacher.review import Reviewer

FIRST, SECOND, THIRD = sorted(COLOURS)


@pytest.fixture
def data(tmp_path):
    """Three images lie in the wrong folder."""
    folder = write_classes(tmp_path / "photos", 60)
    for number in range(3):
        write_image(folder / FIRST / f"stray{number}.png", COLOURS[SECOND], 900 + number)
    return folder


@pytest.fixture
def score(quick, tmp_path, monkeypatch):
    # Mistakes that all go one way make the teacher hedge, and rank first with little suspicion.
    monkeypatch.setattr("tutelage.teacher.fit.Reviewer", partial(Reviewer, suspect_above=0.1))

    def call(data, name="first", **options):
        file = tmp_path / name / "scores.csv"
        lessons = tutelage.score(data, file, teacher=quick["teacher"], teacher_size=32, **options)
        return file, {row["path"].split("photos/")[1]: row for row in read_rows(file)}, lessons

    return call


def test_a_confirmed_label_is_what_the_teacher_teaches(data, score, tmp_path):
    _, rows, before = score(data, val_share=0.01)
    strays = [
        at
        for at, (name, row) in enumerate(rows.items())
        if "stray" in name and row["split"] == "train"
    ]
    confirmed = [
        {"content": row["content"].split("-")[0], "label": FIRST}
        for name, row in rows.items()
        if "stray" in name
    ]
    write_rows(file := tmp_path / "confirmed.csv", confirmed)
    after = score(data, "second", corrections=file, val_share=0.01)[2]
    assert set(before.logits[strays].argmax(1).tolist()) == {1}
    assert set(after.logits[strays].argmax(1).tolist()) == {0}


@pytest.mark.parametrize("form", ["csv", "xlsx", "without content"])
def test_an_edited_scores_file_corrects_only_what_was_edited(data, score, tmp_path, form):
    _, rows, _ = score(data)
    rows[f"{FIRST}/stray0.png"]["label"] = SECOND
    table = [dict(row) for row in rows.values()]
    if form == "without content":
        table = [{key: cell for key, cell in row.items() if key != "content"} for row in table]
    else:
        (data / FIRST / "stray1.png").rename(data / SECOND / "mended.png")
    write_rows(file := tmp_path / "edited.csv", table)
    if form == "xlsx":
        book = openpyxl.Workbook()
        for cells in [table[0].keys(), *map(dict.values, table)]:
            book.active.append(list(cells))
        book.save(file := file.with_suffix(".xlsx"))
    _, rows, _ = score(data, "second", corrections=file)
    changed = [name for name, row in rows.items() if not name.startswith(row["label"])]
    assert changed == [f"{FIRST}/stray0.png"]
    assert rows[f"{FIRST}/stray2.png"]["suspect"] == "true"


def test_next_weeks_command_keeps_the_corrections_and_the_old_run(data, quick, cli, tmp_path):
    run = tutelage.distill(data, tmp_path / "run", **quick)
    rows = read_rows(run.scores)
    write_rows(
        run.scores, [row | {"label": SECOND} if "stray" in row["path"] else row for row in rows]
    )
    model = run.onnx.read_bytes()
    write_classes(data, 12, seed=3, colours={"white": (240, 240, 240)})
    status, _, errors = cli("distill", data, out=run.path, **quick)
    assert status == 2
    assert cli(*shlex.split(errors.splitlines()[-1])[1:])[0] == 0
    new = tutelage.Run(tmp_path / "run-2")
    assert {row["label"] for row in read_rows(new.scores) if "stray" in row["path"]} == {SECOND}
    assert "white" in new.summary["classes"]
    assert run.onnx.read_bytes() == model


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda row: [row | {"content": "1.2E+31"}], "row 2: content cannot be"),
        (lambda row: [row | {"content": "0" * row["content"].index("-")}], "none of the images"),
        (lambda row: [row | {"label": SECOND}, row | {"label": THIRD}], "corrected differently"),
    ],
)
def test_bad_corrections_are_refused(data, score, tmp_path, edit, message):
    write_rows(file := tmp_path / "bad.csv", edit(score(data)[1][f"{FIRST}/0.png"]))
    with pytest.raises(tutelage.UserError, match=message):
        score(data, "second", corrections=file)


def test_someone_elses_review_page_is_kept(data, score, tmp_path):
    (tmp_path / "first").mkdir()
    (tmp_path / "first/review.html").write_text("mine")
    score(data)
    score(data)
    assert [file.read_text() for file in tmp_path.glob("first/review.*.html")] == ["mine"]
