"""Whether a table holds texts to classify, and in which columns."""

import re
from statistics import fmean

from tutelage.data.tables import columns
from tutelage.data.tables.locator import names_an_image
from tutelage.data.tables.table import Table, plain_name
from tutelage.errors import UserError

TEXT_HEADERS = ("text", "sentence", "message", "body", "content", "review", "tweet", "utterance")
OF_ANY_ROW = ("id", "id_code", "name")
"""Among the headers of images, these may as well number or name a text."""
WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|(?<!\S)\W*[^\W\d_]+\W*(?!\S)")
"""In scripts without spaces, each sign counts."""


def asked_text_columns(table: Table, asked: str | None) -> list[int]:
    """Those that the user names, or that of our own scores file."""
    if not asked:
        is_ours = {"text", "content", "suspicion"} <= set(table.names)
        return [table.names.index("text")] * is_ours if is_ours else []
    for names in ([asked], asked.split(",")):
        places = [columns.named(table, plain_name(name)) for name in names]
        if None not in places:
            return [at for at in places if at is not None]
    raise UserError(f"--text-column {asked}: {table.file} has only {table.listed()}")


def wordy_columns(table: Table) -> list[int]:
    """Those whose cells have several words, and differ from row to row."""
    found = []
    for at, name in enumerate(table.leaves):
        if cells := _some_cells(table, at):
            is_wordy = fmean(len(WORD.findall(cell[:200])) for cell in cells) >= 1.5
            differs = 2 * len(set(cells)) > len(cells) and name not in columns.LABEL_HEADERS
            found += [at] * (name == "text" or (is_wordy and (differs or name in TEXT_HEADERS)))
    return found


def lettered_columns(table: Table) -> list[int]:
    """Where texts are known to be there, one word will do."""
    samples = ((at, _some_cells(table, at)) for at in range(len(table.header)))
    return [
        at for at, cells in samples if 2 * sum(bool(WORD.search(it)) for it in cells) > len(cells)
    ]


def speaks_of_images(table: Table) -> bool:
    """If so, it is never taken for text, though its images may be missing."""
    headers = set(columns.IMAGE_HEADERS).difference(OF_ANY_ROW)
    samples = (_some_cells(table, at) for at in range(len(table.header)))
    return bool(table.packed or headers.intersection(table.leaves)) or any(
        2 * sum(map(names_an_image, cells)) > len(cells) for cells in samples
    )


def has_ids(table: Table, wordy: list[int]) -> bool:
    """Whether some other column could name an image for each row."""
    others = (table.cells(at) for at in range(len(table.header)) if at not in wordy)
    return any(2 * len(set(cells)) > len(cells) for cells in others)


def the_text_column(table: Table, wordy: list[int]) -> list[int]:
    """Beside ids, a column such as `description` may be a note on an image that is missing."""
    called = [at for at in wordy if table.leaves[at] == "text"]
    is_a_note = table.leaves[wordy[0]] in ("description", "caption", "notes", "note", "name")
    if len(called) == 1 or (len(wordy) == 1 and not (is_a_note and has_ids(table, wordy))):
        return called or wordy
    names = [table.header[at] for at in wordy[: columns.MOST_CHOICES]]
    choices = {f"By {name!r}": {"text-column": name} for name in names}
    raise UserError(
        f"{table.file}: the text may be in {table.listed(wordy)}. Choose with --text-column or, "
        "if the rows are about files elsewhere, give --root their folder.",
        choices=choices | {"By them all": {"text-column": ",".join(names)}}
        if names[1:]
        else choices,
    )


def _some_cells(table: Table, place: int) -> list[str]:
    rows = table.rows[:: max(1, len(table.rows) // columns.SAMPLE)]
    return [row[place] for row in rows if row[place]]
