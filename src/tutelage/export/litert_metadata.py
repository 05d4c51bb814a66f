"""Packs classes and preprocessing into a LiteRT file, as MediaPipe and Android Studio read them.

The format is TensorFlow Lite's metadata schema: a FlatBuffer in the model, and a zip after it. Its
one writer for Python comes with all of MediaPipe and OpenCV, so the few tables are written here.
"""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from tutelage.export.litert import PROBABILITIES
from tutelage.export.litert_graph import Graph
from tutelage.export.runtimes import FACTS_IN_LITERT, INPUT, OUTPUT

LABELS = "labels.txt"
FEATURES, IMAGE, RGB, NORMALISATION, AXIS_LABELS, DESCRIPTION = 1, 2, 1, 1, 2, 1
"""Values of the schema's unions and enumerations."""

Table = dict[int, Any]
"""Fields by their place in the schema. An integer stands for one byte."""


def write_with_metadata(content: bytes, metadata: dict[str, Any], file: Path) -> None:
    graph = Graph(content)
    main, entry = graph.main, graph.schema.MetadataT()
    entry.name = "TFLITE_METADATA"
    entry.buffer = graph.add_buffer(_flatbuffer(_description(metadata)))
    graph.model.metadata = [*(graph.model.metadata or ()), entry]
    # The converter names each tensor after its whole path of modules, which takes room.
    names = dict(zip([*main.inputs, *main.outputs], (INPUT, PROBABILITIES, OUTPUT), strict=True))
    for index, tensor in enumerate(main.tensors):
        tensor.name = names.get(index, str(index))
    file.write_bytes(graph.content())
    lines = "".join(" ".join(name.splitlines()) + "\n" for name in metadata["classes"])
    with zipfile.ZipFile(file, "a") as packed:
        packed.writestr(zipfile.ZipInfo(LABELS), lines.encode(errors="backslashreplace"))
        packed.writestr(zipfile.ZipInfo(FACTS_IN_LITERT), json.dumps(metadata))


def _description(metadata: dict[str, Any]) -> Table:
    scaling = {0: NORMALISATION, 1: {0: np.zeros(1, np.float32), 1: np.full(1, 255, np.float32)}}
    image = {0: INPUT, 3: {0: IMAGE, 1: {0: RGB}}, 4: [scaling]}
    outputs = [
        {0: name, 3: {0: FEATURES, 1: {}}, 6: [{0: LABELS, 2: AXIS_LABELS}]}
        for name in (PROBABILITIES, OUTPUT)
    ]
    return {
        0: "Tutelage student",
        1: metadata["preprocessing"]["resize"],
        2: f"{metadata['date']} {metadata['id']}",
        3: [{2: [image], 3: outputs}],
        6: [{0: FACTS_IN_LITERT, 2: DESCRIPTION}],
        7: "1.0.0",
    }


def _flatbuffer(root: Table) -> bytes:
    import flatbuffers

    builder = flatbuffers.Builder()

    def written(value: Any) -> int:
        if isinstance(value, str):
            return builder.CreateString(value)
        if isinstance(value, np.ndarray):
            return builder.CreateNumpyVector(value)
        if isinstance(value, list):
            places = [written(item) for item in value]
            builder.StartVector(4, len(places), 4)
            for place in reversed(places):
                builder.PrependUOffsetTRelative(place)
            return builder.EndVector()
        parts = {slot: written(it) for slot, it in value.items() if not isinstance(it, int)}
        builder.StartObject(max(value, default=-1) + 1)
        for slot, field in value.items():
            if slot in parts:
                builder.PrependUOffsetTRelativeSlot(slot, parts[slot], 0)
            else:
                builder.PrependInt8Slot(slot, field, 0)
        return builder.EndObject()

    builder.Finish(written(root), b"M001")
    return bytes(builder.Output())
