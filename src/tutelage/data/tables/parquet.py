"""Parquet tables, plain or as Hugging Face data sets write them, with the images inside."""

import hashlib
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from tutelage._runtime.cached_files import cached
from tutelage._runtime.files import cache_folder, replacing
from tutelage._runtime.progress import progress
from tutelage.data.tables.table import Table, cell_text, without_one_hot
from tutelage.errors import UserError

IMAGES_PER_BATCH = 64
READ_BUFFER_BYTES = 1 << 20
BINARY_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())


def is_parquet(file: Path) -> bool:
    return file.suffix.lower() in (".parquet", ".parq", ".pq")


def read_table(file: Path, name: str = "") -> Table:
    """Its plain columns, with class numbers as their names. Packed images are called `name#ROW`."""
    with _opened(file) as table:
        schema, count = table.schema_arrow, table.metadata.num_rows
        image = _image_column(schema)
        wanted = {field.name: field.name for field in schema if _is_plain(field.type)}
        kind = schema.field(image).type if image else None
        if (
            kind
            and pa.types.is_struct(kind)
            and "path" in kind.names
            and not _column(schema, "path")
        ):
            wanted["path"] = f"{image}.path"
        cells = table.read(list(wanted.values())).flatten()
        values = {header: cells[column].to_pylist() for header, column in wanted.items()}
    features = _features(schema)
    declared = [key for key in values if features.get(key, {}).get("_type") == "ClassLabel"]
    for header in values:
        values[header] = [without_one_hot(it) if type(it) is list else it for it in values[header]]
        names = features.get(header, {}).get("names")
        if names or (image and "label" in header.casefold()):
            values[header] = [_class(file, *cell, names) for cell in enumerate(values[header])]
    rows = [[cell_text(column[row]) for column in values.values()] for row in range(count)]
    packed = {row: (f"{name or file}#{row}", image) for row, image in unpack(file).items()}
    emptied = [{key for key, own in values.items() if own[row] in ([], "")} for row in range(count)]
    places = [list(values).index(header) for header in declared]
    return Table(file, list(values), rows, list(range(count)), packed, places, emptied)


def _is_plain(kind: pa.DataType) -> bool:
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.types.is_integer(kind.value_type) or pa.types.is_string(kind.value_type)
    return not pa.types.is_nested(kind) and kind not in BINARY_TYPES


def _class(file: Path, row: int, value: Any, names: list[str] | None) -> Any:
    if isinstance(value, list):
        return [_class(file, row, it, names) for it in value]
    if value == -1:
        return None
    if not (names and isinstance(value, int)):
        return value
    if not 0 <= value < len(names):
        raise UserError(
            f"{file}, row {row}: label {value} is not among its {len(names)} class names. "
            "Correct it, or use -1 for an unlabelled image."
        )
    return names[value]


def unpack(file: Path) -> dict[int, str]:
    """The files, by row, of the images that a table holds. They are written to the cache once."""
    with _opened(file) as table:
        column = _image_column(table.schema_arrow)
    if column is None:
        return {}
    status = file.stat()
    version = ascii((str(file.resolve()), status.st_size, status.st_mtime_ns))
    folder = cache_folder() / "unpacked" / hashlib.sha256(version.encode()).hexdigest()[:24]
    cached(folder, partial(_write_images, file, column))
    rows = (int(image.name) for image in folder.iterdir())
    return {row: f"{folder}/{row}" for row in rows}


def write_packed(
    file: Path, images: np.ndarray, labels: Sequence[int], splits: Sequence[str], names: list[str]
) -> None:
    """Write 8-bit images as PNG bytes in the Hugging Face layout."""
    packed = []
    with progress("Packing images", len(images)) as advance:
        for pixels in images:
            Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
            packed.append({"bytes": png.getvalue(), "path": None})
            advance(1)
    image_type = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    features = {
        "image": {"_type": "Image"},
        "label": {"_type": "ClassLabel", "names": names},
        "split": {"_type": "Value", "dtype": "string"},
    }
    table = pa.table(
        {"image": pa.array(packed, image_type), "label": labels, "split": splits},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    with replacing(file) as scratch, scratch.open("wb") as stream:
        pq.write_table(table, stream, compression="zstd")


def _write_images(file: Path, column: str, folder: Path) -> None:
    folder.mkdir()
    with _opened(file) as table, progress("Unpacking images", table.metadata.num_rows) as advance:
        batches = table.iter_batches(IMAGES_PER_BATCH, columns=[column])
        for row, cell in enumerate(cell for batch in batches for cell in batch[0].to_pylist()):
            if (content := cell["bytes"] if isinstance(cell, dict) else cell) is not None:
                (folder / str(row)).write_bytes(content)
            advance(1)


@contextmanager
def _opened(file: Path) -> Iterator[pq.ParquetFile]:
    try:
        with file.open("rb") as stream:
            yield pq.ParquetFile(stream, buffer_size=READ_BUFFER_BYTES, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # The system's own errors, such as a full disk.
            raise
        raise UserError(
            f"{file} is not a whole Parquet file: download or write it again. ({error})"
        ) from error


def _features(schema: pa.Schema) -> dict[str, dict[str, Any]]:
    declared = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = declared.get("info", {}).get("features") or {}
    # A column of lists declares its items' kind inside its own.
    items = {name: it[0] if isinstance(it, list) and it else it for name, it in features.items()}
    return {name: it.get("feature", it) for name, it in items.items() if isinstance(it, dict)}


def _column(schema: pa.Schema, wanted: str) -> str | None:
    return next((name for name in schema.names if name.strip().casefold() == wanted), None)


def _image_column(schema: pa.Schema) -> str | None:
    """Of the columns that hold bytes, the one called `image`, or else the first image."""
    candidates = []
    for field in schema:
        is_named = field.name.strip().casefold() in ("image", "img", "image_bytes", "bytes")
        is_struct = pa.types.is_struct(field.type) and "bytes" in field.type.names
        is_binary = field.type in BINARY_TYPES
        if is_named and (is_struct or is_binary):
            return field.name
        if is_struct and _features(schema).get(field.name, {}).get("_type", "Image") == "Image":
            candidates.append(field.name)
    return next(iter(candidates), None)
