"""The strided tensors that a tensor is made of. A sparse one has no storage of its own."""

import torch
from torch import Tensor, UntypedStorage


def parts(x: Tensor) -> list[Tensor]:
    """The values come first."""
    match x.layout:
        case torch.sparse_coo:
            return [x._values(), x._indices()]
        case torch.sparse_csr:
            return [x.values(), x.crow_indices(), x.col_indices()]
        case torch.sparse_csc:
            return [x.values(), x.ccol_indices(), x.row_indices()]
    return [x]


def storages(x: Tensor) -> list[UntypedStorage]:
    """One that two parts share is listed once."""
    return list({id(storage): storage for storage in map(Tensor.untyped_storage, parts(x))}.values())
