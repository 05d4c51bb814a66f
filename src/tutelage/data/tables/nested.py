"""An annotation tool's export, as a table with a row for each image.

The records are found at any depth, other tables are joined to them by ids, and each is flattened
into columns such as `annotations.result.value.choices`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from tutelage.data.split_names import split_called
from tutelage.data.tables.locator import names_an_image
from tutelage.data.tables.table import Table, cell_text, plain_name, without_one_hot
from tutelage.errors import UserError

Record = dict[str, Any]

PATH_KEYS = {"path", "file_name", "filename", "filepath"}
NAME_KEYS = ("name", "label", "display_name", "title")
CLASS_KEY = re.compile(r"(id(2|_to_))?(cla|label|categor|target|nam)[eisy]*(_?(names?|map|list))?")
REFERENCE = re.compile(r"(.+?)_?(ids?|idx|index)")


def nested_table(file: Path, document: Any, numbers: list[int] | None = None) -> Table:
    """`numbers` are those of the lines, if the document is a list with an item on each."""
    holder, records = _records(document)
    others = [(key, node) for key, node in _collections(document) if node is not holder[1]]
    if isinstance(document, dict):
        _attach(records, holder[0], others)
    flattener = _Flattener(others)
    if numbers is None or len(numbers) != len(records):
        numbers = list(range(1, len(records) + 1))
    cells, emptied = [], []
    for number, record in zip(numbers, records, strict=True):
        try:
            cells.append(flattener.cells(record))
            emptied.append(flattener.emptied)
        except KeyError as error:
            raise UserError(
                f"{file}, row {number}: class {error.args[0]} is not in the file's list of classes."
            ) from None
    header = list(dict.fromkeys(name for row in cells for name in row))
    rows = [["|".join(row.get(name, ())) for name in header] for row in cells]
    declared = [at for at, name in enumerate(header) if name in flattener.of_classes]
    return Table(file, header, rows, numbers, declared_labels=declared, emptied=emptied)


def _records(document: Any) -> tuple[tuple[str, Any], list[Record]]:
    """The collection that lists the images with its key, and a record for each image."""
    collections = list(_collections(document))
    found = list(_naming_images(document, {}, "key"))
    if len(found) == 1 and isinstance(document, dict) and _reaches_an_image(document):
        return ("", document), [document]
    holder: tuple[str, Any]
    if not found:  # Images may go by bare ids. There are more of them than of anything else.
        holder = max(collections, key=lambda it: _row_count(it[1]), default=("", []))
        return holder, _as_records(holder[1])
    holder = next((it for it in collections if it[1] is found[0][0]), ("", None))
    # What all records get from above says nothing, unless it is their split.
    same = {
        key
        for key, value in found[0][1].items()
        if not split_called(str(value)) and all(it[1].get(key) == value for it in found)
    }
    return holder, [
        {key: value for key, value in above.items() if key not in same} | record
        for _, above, record in found
    ]


def _naming_images(node: Any, above: Record, key_name: str) -> Iterator[tuple[Any, Record, Record]]:
    """Each record, after its collection and the plain values and keys on the way down to it."""
    if isinstance(node, list):
        if any(map(_reaches_an_image, node)):
            yield from ((node, above, record) for record in _as_records(node))
        else:
            for item in node:
                yield from _naming_images(item, above, key_name)
    elif isinstance(node, dict):
        if records := _as_records(node) if any(map(names_an_image, node)) else _by_column(node):
            yield from ((node, above, record) for record in records)
        elif _names_an_image(node) and key_name != "key":
            yield node, {}, node
        else:
            inner = {key: it for key, it in node.items() if isinstance(it, dict | list)}
            above = above | {key: it for key, it in node.items() if key not in inner}
            for key, child in inner.items():
                yield from _naming_images(child, above | {key_name: key}, f"sub{key_name}")


def _names_an_image(node: Record) -> bool:
    return any(
        isinstance(value, str) and (key in PATH_KEYS or names_an_image(value))
        for key, value in node.items()
    )


def _reaches_an_image(node: Any) -> bool:
    """Whether it is an image's name, a row with one, or an object with one in no further list."""
    if isinstance(node, dict):
        inner = (it for it in node.values() if isinstance(it, dict))
        return _names_an_image(node) or any(map(_reaches_an_image, inner))
    return any(map(_is_image_name, node if isinstance(node, list) else [node]))


def _is_image_name(value: Any) -> bool:
    return isinstance(value, str) and names_an_image(value)


def _by_column(node: Record) -> list[Record]:
    """As pandas writes: one list of images, and lists as long beside it."""
    columns = {
        key: list(it.values()) if isinstance(it, dict) else it if isinstance(it, list) else []
        for key, it in node.items()
    }
    paths = [it for it in columns.values() if it and all(map(_is_image_name, it))]
    columns = {key: it for key, it in columns.items() if paths and len(it) == len(paths[0]) > 1}
    if len(paths) != 1 or len(columns) < 2:
        return []
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _as_records(node: Any) -> list[Record]:
    if isinstance(node, dict):
        return [
            {"path": key} | (it if isinstance(it, dict) else {"label": it})
            for key, it in node.items()
        ]
    return list(map(_as_record, node))


def _as_record(item: Any) -> Record:
    if isinstance(item, list):
        return {str(at): cell for at, cell in enumerate(item, 1)}
    return item if isinstance(item, dict) else {"path": item}


def _row_count(node: Any) -> int:
    """A list of plain values is no table."""
    return len(node) if isinstance(node, dict) else sum(isinstance(it, dict | list) for it in node)


def _collections(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(node, dict | list):
        yield key, node
    if isinstance(node, dict):
        for name, child in node.items():
            yield from _collections(child, name)


def _attach(records: list[Record], holder: str, others: list[tuple[str, Any]]) -> None:
    """Rows elsewhere that point at a record, as with `image_id`, become a part of it."""
    by_id = {cell_text(record["id"]): record for record in records if "id" in record}
    ours = {_stem("image"), _stem(holder)}
    for name, table in others:
        for row in table if isinstance(table, list) else ():
            for key in row if isinstance(row, dict) else ():
                if _refers_to(key) in ours and (record := by_id.get(cell_text(row[key]))):
                    record.setdefault(name, []).append({k: v for k, v in row.items() if k != key})
        if any(name in record for record in records):
            for record in records:
                record.setdefault(name, [])


def _stem(word: str) -> str:
    """The same for `category` and `categories`."""
    return plain_name(word).rstrip("eisy")


@lru_cache(maxsize=1024)
def _refers_to(key: str) -> str | None:
    found = REFERENCE.fullmatch(plain_name(key))
    return _stem(found[1]) if found else None


def _names_by_id(node: Any) -> dict[str, str]:
    """Of a list of names, a table with names, or names and numbers either way round."""
    names = {}
    for at, it in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(it, dict):
            at, it = it.get("id", at), next((it[key] for key in NAME_KEYS if key in it), None)
        elif isinstance(at, str) and type(it) is int:
            at, it = it, at
        elif not str(at).isdecimal():
            return {}
        if not isinstance(it, str | int):
            return {}
        names[cell_text(at)] = str(it)
    return names


class _Flattener:
    def __init__(self, others: list[tuple[str, Any]]) -> None:
        tables = {key: names for key, node in others if key and (names := _names_by_id(node))}
        self._names = {_stem(key): names for key, names in tables.items()}
        of_classes = [it for key, it in tables.items() if CLASS_KEY.fullmatch(plain_name(key))]
        self._classes = of_classes[0] if len(of_classes) == 1 else {}
        self._lookups: dict[str, tuple[dict[str, str], bool, bool]] = {}
        self.of_classes: set[str] = set()
        """The columns whose numbers were found in a list of classes."""
        self.emptied: set[str] = set()
        """Those in which the last record had an empty list or text."""

    def cells(self, record: Record) -> dict[str, dict[str, None]]:
        """Each column's distinct values, in order."""
        cells: dict[str, dict[str, None]] = defaultdict(dict)
        self.emptied = set()
        self._add(record, "", "", cells)
        return cells

    def _add(self, node: Any, column: str, key: str, cells: dict[str, dict[str, None]]) -> None:
        node = without_one_hot(node) if isinstance(node, list) else node
        if node in ([], ""):
            self.emptied.add(column)
        if isinstance(node, list):
            for item in node:
                self._add(item, column, key, cells)
        elif isinstance(node, dict):
            # Label Studio lists the answers to all its questions together, and skipped tasks too.
            if "from_name" in node and column:
                column = f"{column}.{node['from_name']}"
            for name, child in () if node.get("was_cancelled") else node.items():
                self._add(child, f"{column}.{name}" if column else name, name, cells)
        else:
            own, text = cells[column], cell_text(node).strip()
            names, is_id, is_class = self._lookups.get(key) or self._lookup(key)
            if names and text and (is_id or type(node) in (int, float)):
                if is_class:
                    self.of_classes.add(column)
                    text = names.get(text, "") if text == "-1" else names[text]
                else:
                    text = names.get(text, text)
            if text:
                own[text] = None

    def _lookup(self, key: str) -> tuple[dict[str, str], bool, bool]:
        """The names that a key's values stand for, and whether it holds ids, and of classes."""
        target = _refers_to(key)
        is_class = bool(CLASS_KEY.fullmatch(target or plain_name(key)))
        names = self._names.get(target or _stem(key), {}) if target or is_class else {}
        self._lookups[key] = names or (self._classes if is_class else {}), bool(target), is_class
        return self._lookups[key]
