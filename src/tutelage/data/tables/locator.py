"""From what a manifest calls an image to its file."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from tutelage.data.listing import absolute, walk
from tutelage.data.named import NAMES, named_table
from tutelage.data.split_names import split_mentioned
from tutelage.data.suffixes import SUFFIXES
from tutelage.data.tables import parquet
from tutelage.errors import UserError

Found = tuple[str, str]
"""An image's absolute name, and the file that holds it."""


def names_an_image(cell: str) -> bool:
    return cell[cell.rfind(".") :].lower() in SUFFIXES or bool(re.search(r".#\d+$", cell))


class Locator:
    def __init__(self, manifest: Path, root: Path | None) -> None:
        self.manifest, self.is_root_given = manifest, root is not None
        self.root = root or manifest.parent
        self._packed: dict[str, tuple[str, dict[int, str]]] = {}

    def as_written(self, path: str) -> Found | None:
        if file := self._existing(path) or self._moved(path):
            return str(file), str(file)
        source, _, row = path.rpartition("#")
        if source and row.isdecimal():
            name, files = self._unpacked(source)
            if int(row) in files:
                return f"{name}#{int(row)}", files[int(row)]
        return None

    def endings(self, path: str) -> list[Path]:
        """The images under the root whose paths end so, with or without their suffix."""
        *folders, name = PurePosixPath(_plain(path) or "?").parts or ["?"]
        files = self._by_name.get(name) or self._by_name.get(_unpadded(name), [])
        return [file for file in files if not folders or _ends_with(file.parent, folders)]

    def by_ending(self, path: str, where: str, split: str, label: str) -> Found | None:
        """Of several, the one in a folder of the row's split or label, or the manifest's name."""
        files, named_for = self.endings(path), split_mentioned(self.manifest.stem)
        for wanted in (split, named_for, label, "train" if not (split or named_for) else None):
            if wanted and len(files) > 1:
                files = [file for file in files if wanted in self._folders(file)] or files
        if len(files) > 1:
            raise UserError(
                f"{where}: {path!r} may be {files[0]} or {files[1]}. "
                "Give --root the one folder that holds the images."
            )
        return (str(files[0]), str(files[0])) if files else None

    def not_found(self, path: str, where: str) -> UserError:
        if not path:
            return UserError(f"{where} has no path. Fill it in, or delete the row.")
        if self.is_root_given:
            return UserError(
                f"{where}: there is no image {path} in --root {self.root}. Correct either."
            )
        return UserError(
            f"{where}: there is no image {self.root / path}. Correct or delete the row, "
            "or give --root the folder that the images are in now."
        )

    def _existing(self, path: str) -> Path | None:
        # As written comes first: a backslash or a decomposed accent may be part of the name.
        slashed = path.replace("\\", "/")
        accents = (unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))
        files = (self.root / spelling for spelling in (path, slashed, *accents))
        # Unlike Path.is_file, this is simply false for a cell too long to be a file name.
        return next((absolute(file) for file in files if os.path.isfile(file)), None)  # noqa: PTH113

    def _moved(self, path: str) -> Path | None:
        """An absolute path that is gone is sought under --root, by its longest ending."""
        whole = PureWindowsPath(path)  # It reads both kinds of slash.
        starts = range(1, len(whole.parts)) if self.is_root_given and whole.root else ()
        return next(
            filter(None, (self._existing("/".join(whole.parts[at:])) for at in starts)), None
        )

    def _unpacked(self, source: str) -> tuple[str, dict[int, str]]:
        if source not in self._packed:
            table = named_table(source) if source in NAMES else self._existing(source)
            table = table or self._moved(source)
            files = parquet.unpack(table) if table and parquet.is_parquet(table) else {}
            self._packed[source] = source if source in NAMES else str(table), files
        return self._packed[source]

    def _folders(self, file: Path) -> set[str | None]:
        names = file.relative_to(absolute(self.root)).parent.parts
        return {*names, *map(split_mentioned, names)}

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for file in walk(absolute(self.root)):
            if file.suffix.lower() in SUFFIXES:
                for name in {_plain(file.name), _plain(file.stem), _unpadded(file.stem)}:
                    files[name].append(file)
        return files


def _plain(path: str) -> str:
    return unicodedata.normalize("NFC", path.replace("\\", "/"))


def _unpadded(name: str) -> str:
    """A spreadsheet drops the zeros before a number. The slash keeps it apart from real names."""
    return f"/{int(name)}" if name.isdecimal() else name


def _ends_with(folder: Path, names: Iterable[str]) -> bool:
    return _plain(folder.as_posix()).endswith("/" + "/".join(names))
