"""Writes `arrays/` with NumPy, `graphs/` with ONNX and `mlx-packed/` with MLX, and prints each file's sizes."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import mlx.core as mx
import mlx.nn
import numpy as np
import onnx
from mlx.utils import tree_flatten
from onnx import TensorProto, helper, numpy_helper

HERE = Path(__file__).parent


def place(name: str, arrays: Iterable[Any]) -> str:
    print(name, [(array.size, array.nbytes) for array in arrays])
    (HERE / name).parent.mkdir(exist_ok=True)
    return str(HERE / name)


def write_numpy() -> None:
    weight, counts = np.zeros((5, 3), ">f2", order="F"), np.arange(7)
    np.save(place("arrays/weight.npy", [weight]), weight)
    np.savez(place("arrays/plain.npz", [weight, counts]), weight=weight, counts=counts, labels=np.array(["cat", "dog"]))
    np.savez_compressed(place("arrays/compressed.npz", [weight, counts]), weight=weight, counts=counts)


def write_onnx() -> None:
    weight, shape, inner = np.zeros((8, 16), "float32"), np.array([2, 8]), np.zeros(3, "float16")
    branch = helper.make_graph([], "branch", [], [], [numpy_helper.from_array(inner, "inner")])
    nodes = [
        helper.make_node("Constant", [], ["shape"], value=numpy_helper.from_array(shape)),
        helper.make_node("If", ["flag"], [], then_branch=branch, else_branch=helper.make_graph([], "empty", [], [])),
    ]
    # Five numbers of four bits take three bytes.
    nibbles = helper.make_tensor("nibbles", TensorProto.INT4, [5], [1, 2, 3, 4, 5])
    graph = helper.make_graph(nodes, "model", [], [], [numpy_helper.from_array(weight, "fc.weight"), nibbles])
    model = helper.make_model(graph, producer_name="memspec")
    onnx.save(model, place("graphs/inside.onnx", [weight, shape, inner]))
    outside = place("graphs/outside.onnx", [weight, shape, inner])
    (HERE / "graphs/outside.data").unlink(missing_ok=True)
    onnx.save(model, outside, save_as_external_data=True, location="outside.data", size_threshold=256)


def write_mlx() -> None:
    model = mlx.nn.Sequential(mlx.nn.Linear(64, 4), mlx.nn.Linear(64, 4, bias=False))
    schemes = {"group_size": 64, "bits": 3, "layers.1": {"group_size": 32, "bits": 6}}
    mlx.nn.quantize(model, 64, 3, class_predicate=lambda name, layer: schemes.get(name, hasattr(layer, "weight")))
    arrays = dict(tree_flatten(model.parameters()))
    mx.save_safetensors(place("mlx-packed/model.safetensors", arrays.values()), arrays)
    (HERE / "mlx-packed/config.json").write_text(json.dumps({"quantization": schemes}) + "\n")


if __name__ == "__main__":
    write_numpy()
    write_onnx()
    write_mlx()
