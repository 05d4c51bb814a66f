"""A scores file under review: its images, and the answers that are given. It needs no PyTorch."""

import threading
from collections.abc import Mapping
from pathlib import Path

import filelock
from PIL import Image

from tutelage._runtime.files import read_json, write_json
from tutelage.data.catalogue import short_names
from tutelage.data.corrections import CONTENT, Correction, Corrections, as_records, corrections_in
from tutelage.data.entry import Entry
from tutelage.data.tables.columns import TRUTHS
from tutelage.data.tables.formats import read_table
from tutelage.data.tables.locator import Locator
from tutelage.data.tables.table import Table
from tutelage.data.tags import is_plainly_tagged
from tutelage.errors import UserError
from tutelage.images.colour import Decoding
from tutelage.images.decode import load_image
from tutelage.pages.review_data import NO_HINTS, Row, make_review
from tutelage.pages.review_page import read_hints
from tutelage.runs.corrections import decisions_of, is_table, used_by
from tutelage.runs.folder import Run
from tutelage.runs.scores import HEADER


class Reviewing:
    """Answers go into corrections.json beside the scores, together with all earlier ones."""

    def __init__(self, place: Path) -> None:
        self.scores = Run(place).scores if place.is_dir() else place
        self.run = Run(self.scores.parent)
        self.is_a_run = self.run.config.exists() and self.run.fingerprint.exists()
        table = read_table(self.scores) if is_table(self.scores) else None
        if not table or not set(HEADER) <= set(table.names):
            raise UserError(
                f"{place} is neither a run folder nor a file that today's `tutelage score` wrote"
            )
        rows, self._paths = _rows(table)
        hints, self._in_scores = read_hints(self.run.review), corrections_in(table, False) or {}
        self._earlier = (used_by(self.run) if self.is_a_run else {}) | self._in_scores
        if hints is NO_HINTS:  # The page that was written beside the scores is gone.
            entries = [Entry(row.name, "", row.label) for row in rows]
            is_tagged = (
                self.run.settings["multi_label"] if self.is_a_run else is_plainly_tagged(entries)
            )
            hints = hints | {"multi_label": is_tagged}
        self.review = make_review(rows, hints, self._earlier)
        self._decoding, self._locator = Decoding.of(hints["decoding"]), Locator(self.scores, None)
        if self.run.model_facts.exists() and self.is_a_run:
            self._decoding = Decoding.of(read_json(self.run.model_facts)["preprocessing"])
        self._finding = threading.Lock()
        self._writing = filelock.FileLock(self.run.path / ".answers.lock")
        self._elsewhere = decisions_of(self.run, but=self.run.answers) if self.is_a_run else {}
        self.answers()

    def image(self, item: int, side: int | None) -> Image.Image:
        path = self._paths[self.review["items"][item]["content"]]
        with self._finding:
            found = self._locator.as_written(path)
        return load_image(found[1] if found else path, side, self._decoding)

    def answers(self) -> Corrections:
        return self._earlier | self._elsewhere | self._saved()

    def _saved(self) -> Corrections:
        """It is read each time, since a person or another window may have changed it."""
        if not self.run.answers.exists() or not (table := read_table(self.run.answers)).rows:
            return {}
        if (found := corrections_in(table)) is None:
            raise UserError(f"{self.run.answers} holds no corrections of ours; move it away")
        return found

    def record(self, changes: Mapping[bytes, Correction | None]) -> None:
        """None takes an answer back."""
        with self._writing:
            found = {key: it for key, it in (self.answers() | dict(changes)).items() if it}
            write_json(self.run.answers, as_records(found))


def _rows(table: Table) -> tuple[list[Row], dict[str, str]]:
    lines = list(zip(*(table.cells(table.names.index(name)) for name in HEADER), strict=True))
    short = short_names([Entry(path, path, label, split) for path, label, split, *_ in lines])
    rows, paths = [], {}
    texts = table.cells(table.names.index("text")) if "text" in table.names else [None] * len(lines)
    for at, (path, label, split, difficulty, suggested, suspicion, mark, cell) in enumerate(lines):
        if not (content := CONTENT.fullmatch(cell)):
            raise UserError(f"{table.where(at)}: content cannot be {cell!r}")
        try:
            doubt, hardness = (float(it.replace(",", ".") or 0) for it in (suspicion, difficulty))
        except ValueError:
            raise UserError(
                f"{table.where(at)}: suspicion and difficulty must be numbers"
            ) from None
        is_suspect = bool(TRUTHS.get(mark.casefold()))
        rows.append(
            Row(
                content[1],
                short[path],
                split,
                label,
                suggested,
                doubt,
                is_suspect,
                hardness,
                texts[at],
            )
        )
        paths[content[1]] = path
    return rows, paths
