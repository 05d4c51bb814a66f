"""A LiteRT file as a graph whose weights can be read and changed."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np


class Graph:
    def __init__(self, content: bytes) -> None:
        from ai_edge_litert import schema_py_generated
        from ai_edge_litert.tools import flatbuffer_utils

        self.schema, self._files = schema_py_generated, flatbuffer_utils
        self.model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
        self.main = self.model.subgraphs[0]
        self._kinds = {code: name for name, code in vars(self.schema.BuiltinOperator).items()}

    def content(self) -> bytes:
        used = {it.buffer for it in (*self.main.tensors, *(self.model.metadata or ()))}
        for place, buffer in enumerate(self.model.buffers):
            buffer.data = buffer.data if place in used else None
        return bytes(self._files.convert_object_to_bytearray(self.model))

    def kind(self, operator: Any) -> str:
        return self._kinds[self.model.operatorCodes[operator.opcodeIndex].builtinCode]

    def is_stored(self, index: int) -> bool:
        return index >= 0 and self.model.buffers[self.main.tensors[index].buffer].data is not None

    def weights(self, operator: Any, place: int = 1) -> np.ndarray:
        tensor = self.main.tensors[operator.inputs[place]]
        data = bytes(self.model.buffers[tensor.buffer].data)
        return np.frombuffer(data, np.float32).reshape(tensor.shape)

    def set_weights(self, operator: Any, values: np.ndarray, place: int = 1) -> None:
        """They get a tensor of their own, since the converter lets layers share equal ones."""
        old, tensor = self.main.tensors[operator.inputs[place]], self.schema.TensorT()
        tensor.shape, tensor.type = old.shape, old.type
        tensor.name = b"weights_%d" % len(self.main.tensors)
        tensor.buffer = self.add_buffer(values.astype(np.float32).tobytes())
        index, operator.inputs = operator.inputs[place], list(operator.inputs)
        operator.inputs[place] = len(self.main.tensors)
        if not any(index in other.inputs for other in self.main.operators):
            operator.inputs[place], self.main.tensors[index] = index, tensor
            tensor.name = old.name
        else:
            self.main.tensors.append(tensor)

    def add_buffer(self, data: bytes) -> int:
        buffer = self.schema.BufferT()
        buffer.data = np.frombuffer(data, np.uint8)
        self.model.buffers.append(buffer)
        return len(self.model.buffers) - 1

    def values(
        self, tensors: Collection[int], images: Iterable[np.ndarray]
    ) -> Iterator[dict[int, np.ndarray]]:
        """What some tensors of a float model hold, for each image."""
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        interpreter = Interpreter(
            model_content=self.content(),
            experimental_preserve_all_tensors=True,
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        interpreter.allocate_tensors()
        for pixels in images:
            interpreter.set_tensor(self.main.inputs[0], pixels[None] / np.float32(255))
            interpreter.invoke()
            yield {index: interpreter.get_tensor(index) for index in tensors}
