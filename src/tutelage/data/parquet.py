"""Parquet tables, plain or as Hugging Face data sets write them, with the images inside."""

import hashlib
import io
import json
import math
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
from tutelage.errors import UserError

IMAGES_PER_BATCH = 64
READ_BUFFER_BYTES = 1 << 20


def read_rows(file: Path, with_difficulty: bool = False) -> Iterator[dict[str, str]]:
    """Each row's `path` and `label` as text, with its `split` and `difficulty` if there are any.

    The path is empty where the table gives none, and beside the point where it holds the image.
    """
    with _opened(file) as table:
        schema = table.schema_arrow
        image, label = _image_column(schema), _label_column(file, schema)
        packs = image is not None and pa.types.is_struct(schema.field(image).type)
        has_path = packs and "path" in schema.field(image).type.names
        columns = {
            "path": f"{image}.path" if has_path else _column(schema, "path"),
            "label": label,
            "split": _column(schema, "split"),
            "group": _column(schema, "group"),
            "difficulty": _column(schema, "difficulty") if with_difficulty else None,
        }
        if not image and not columns["path"]:
            raise _no_column(file, schema, "'path' or image")
        if with_difficulty and not columns["difficulty"]:
            raise _no_column(file, schema, "'difficulty'")
        present = {key: name for key, name in columns.items() if name}
        cells = table.read(list(present.values())).flatten()
        values = {key: cells[name].to_pylist() for key, name in present.items()}

    names = _features(schema).get(label, {}).get("names")
    for row, found in enumerate(zip(*values.values(), strict=True)):
        record = {"path": None} | dict(zip(values, found, strict=True))
        number = record["label"]
        if number == -1 and (names or packs):
            record["label"] = None
        elif names and isinstance(number, int):
            if not 0 <= number < len(names):
                raise UserError(
                    f"{file}, row {row}: label {number} is not among its {len(names)} class "
                    "names. Correct it, or use -1 for an unlabelled image."
                )
            record["label"] = names[number]
        if isinstance(record["label"], float) and math.isnan(record["label"]):
            record["label"] = None  # How pandas writes a gap among numbers.
        yield {key: "" if value is None else str(value) for key, value in record.items()}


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
    return {name: feature for name, feature in features.items() if isinstance(feature, dict)}


def _column(schema: pa.Schema, wanted: str) -> str | None:
    return next((name for name in schema.names if name.strip().casefold() == wanted), None)


def _image_column(schema: pa.Schema) -> str | None:
    """Of the columns that hold bytes, the one called `image`, or else the first image."""
    candidates = []
    for field in schema:
        is_named = field.name.strip().casefold() in ("image", "img", "image_bytes", "bytes")
        is_struct = pa.types.is_struct(field.type) and "bytes" in field.type.names
        is_binary = field.type in (pa.binary(), pa.large_binary(), pa.binary_view())
        if is_named and (is_struct or is_binary):
            return field.name
        if is_struct and _features(schema).get(field.name, {}).get("_type", "Image") == "Image":
            candidates.append(field.name)
    return next(iter(candidates), None)


def _label_column(file: Path, schema: pa.Schema) -> str:
    declared = [
        name
        for name, feature in _features(schema).items()
        if feature.get("_type") == "ClassLabel" and name in schema.names
    ]
    name = _column(schema, "label") or _column(schema, "fine_label")
    name = name or (declared[0] if len(declared) == 1 else _column(schema, "labels"))
    if name is None:
        raise _no_column(file, schema, "'label'")
    if pa.types.is_nested(schema.field(name).type):
        raise UserError(f"{file}: {name!r} holds several values a row. Give each image one label.")
    return name


def _no_column(file: Path, schema: pa.Schema, wanted: str) -> UserError:
    return UserError(
        f"{file} has no {wanted} column, only {', '.join(schema.names)}. Add one, or rename one."
    )
