"""Writes the files beside it, with torch, safetensors and gguf, and prints what those libraries say of each."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import gguf
import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

HERE = Path(__file__).parent


class Tagged(torch.Tensor):
    """A subclass, which is pickled in a way of its own."""


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, nn.Module):
        yield from value.state_dict().values()
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)
    elif not isinstance(value, torch.Tensor) or value.is_meta:
        return
    elif value.layout == torch.sparse_coo:
        yield from (value._indices(), value._values())
    elif value.layout == torch.sparse_csr:
        yield from (value.crow_indices(), value.col_indices(), value.values())
    else:
        yield value
        if value.is_quantized and value.qscheme() == torch.per_channel_affine:
            yield from (value.q_per_channel_scales(), value.q_per_channel_zero_points())


def describe(name: str, value: Any) -> None:
    views = {(t.data_ptr(), t.shape, t.stride(), t.dtype): t for t in tensors_in(value)}.values()
    storages = {t.untyped_storage().data_ptr(): t.untyped_storage().nbytes() for t in views}
    print(
        f"{name}: tensors: {len(views)}, nelement: {sum(t.numel() for t in views)}, "
        f"nbytes: {sum(t.numel() * t.element_size() for t in views)}, storage_nbytes: {sum(storages.values())}"
    )


def save(name: str, value: Any, **options: Any) -> None:
    torch.save(value, HERE / name, **options)
    describe(name, value)


def write_small_model() -> None:
    weights = nn.Conv2d(3, 3, 1).state_dict()
    save("conv.pt", weights)
    save("conv-legacy.pt", weights, _use_new_zipfile_serialization=False)
    save_file(weights, HERE / "conv.safetensors")
    with ZipFile(HERE / "conv.pt") as plain, ZipFile(HERE / "conv-deflated.pt", "w", ZIP_DEFLATED) as packed:
        for name in plain.namelist():
            packed.writestr(name, plain.read(name))
    (HERE / "cut-short.safetensors").write_bytes((HERE / "conv.safetensors").read_bytes()[:-1])


def write_tied_model() -> None:
    embedding, head = nn.Embedding(10, 4), nn.Linear(4, 10, bias=False)
    head.weight = embedding.weight
    model = nn.Sequential(embedding, nn.BatchNorm1d(4), head)
    save("tied.pt", model.state_dict())
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.arange(3)).sum().backward()
    optimizer.step()
    save("training.ckpt", {"epoch": 3, "model": model.state_dict(), "optimizer": optimizer.state_dict()})
    model[1].requires_grad_(False)
    save("module.pt", model, pickle_protocol=4)


def write_tensors() -> None:
    row = torch.zeros(32, 16)[3]
    save("slice.pt", {"row": row})
    save("slice-cloned.pt", {"row": row.clone()})
    eye = torch.eye(4)
    save("sparse.pt", {"coo": eye.to_sparse(), "csr": eye.to_sparse_csr()})
    by_channel = torch.quantize_per_channel(eye, torch.ones(4), torch.zeros(4, dtype=torch.long), 0, torch.qint8)
    save("quantized.pt", {"whole": torch.quantize_per_tensor(eye, 0.1, 0, torch.quint8), "by_channel": by_channel})
    rare: dict[str, Any] = {
        name: torch.empty(6, dtype=getattr(torch, name)) for name in ["float8_e5m3fnu", "bits16", "uint64", "complex32"]
    }
    for tensor in rare.values():
        tensor.untyped_storage().fill_(0)
    save("rare.pt", rare | {"tagged": torch.zeros(5).as_subclass(Tagged), "meta": torch.empty(9, device="meta")})


def write_shards() -> None:
    folder = HERE / "sharded"
    folder.mkdir(exist_ok=True)
    weights = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 2)).bfloat16().state_dict()
    places = {name: f"model-0000{int(name[0]) + 1}-of-00002.safetensors" for name in weights}
    for shard in set(places.values()):
        save_file({name: weights[name] for name in weights if places[name] == shard}, folder / shard)
    index = {"metadata": {"total_size": sum(t.nbytes for t in weights.values())}, "weight_map": places}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2) + "\n")
    save("sharded/pytorch_model.bin", weights)


def write_gguf(name: str, **options: Any) -> None:
    writer = gguf.GGUFWriter(HERE / name, "llama", **options)
    writer.add_token_list(["a", "b", "c"])
    writer.add_token_scores([0.0, 1.0, 2.0])
    for layer, kind in enumerate([gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q8_0]):
        writer.add_tensor(f"blk.{layer}.weight", gguf.quantize(np.ones((2, 64), np.float32), kind), raw_dtype=kind)
    writer.add_tensor("norm.weight", np.ones(5, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    torch.manual_seed(0)
    write_small_model()
    write_tied_model()
    write_tensors()
    write_shards()
    write_gguf("blocks.gguf")
    write_gguf("blocks-big-endian.gguf", endianess=gguf.GGUFEndian.BIG)
    write_gguf("split.gguf", split_max_tensors=2)
    print("blocks.gguf:", [(int(t.n_elements), t.n_bytes) for t in gguf.GGUFReader(HERE / "blocks.gguf").tensors])
