"""Describes a benchmark case, and builds its ONNX model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import onnx

Array: TypeAlias = npt.NDArray[Any]
Shape = tuple[int, ...]


@dataclass
class Random:
    """An operand with seeded random values: an input of the model, or one of its weights."""

    shape: Shape
    dtype: str = "float32"
    low: float = -3
    high: float = 3
    weight: bool = False

    def make(self, rng: np.random.Generator) -> Array:
        if self.dtype == "bool":
            return np.asarray(rng.random(self.shape) < 0.5)
        low = max(self.low, 0) if self.dtype.startswith("uint") else self.low
        return np.asarray(rng.uniform(low, self.high, self.shape)).astype(self.dtype)

    def __str__(self) -> str:
        return f"{'' if self.dtype == 'float32' else self.dtype}[{','.join(map(str, self.shape))}]"


@dataclass
class Case:
    """One operator. An array operand is a constant, and None one that is left out."""

    op: str
    operands: Sequence[Random | Array | None]
    attributes: dict[str, Any] = field(default_factory=dict)
    numpy: Callable[..., object] | None = None  # the same work, on the model's inputs
    outputs: int = 1

    def __str__(self) -> str:
        operands = [str(x) if isinstance(x, Random) else str(x.tolist()) for x in self.operands if x is not None]
        attributes = [f"{key}={value}" for key, value in self.attributes.items()]
        return " ".join([self.op, *(word.replace(" ", "") for word in operands + attributes)])

    def build(self) -> tuple[onnx.ModelProto, dict[str, Array]]:
        """Returns the model and its inputs."""
        rng = np.random.default_rng(0)
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.operands)]
        feed: dict[str, Array] = {}
        constants: dict[str, Array] = {}
        for name, x in zip(names, self.operands, strict=True):
            if isinstance(x, Random):
                (constants if x.weight else feed)[name] = x.make(rng)
            elif x is not None:
                constants[name] = x
        results = [f"y{i}" for i in range(self.outputs)]
        helper = onnx.helper
        graph = helper.make_graph(
            [helper.make_node(self.op, names, results, **self.attributes)],
            self.op,
            [
                helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
                for n, x in feed.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [onnx.numpy_helper.from_array(values, name) for name, values in constants.items()],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
        return onnx.shape_inference.infer_shapes(model), feed
