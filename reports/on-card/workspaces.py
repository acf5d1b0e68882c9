"""Prints what each operation adds to the peak. Most have a workspace that their library sizes by the card."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Work = Callable[[], object]
randn = functools.partial(torch.randn, device="cuda")


def trained(layer: nn.Module, x: Tensor) -> Work:
    layer.cuda().to(x.dtype)

    def work() -> None:
        y = layer(x.requires_grad_())
        (y[0] if isinstance(y, tuple) else y).sum().backward()

    return work


def layers() -> Iterator[tuple[str, Work]]:
    for dtype in (torch.float32, torch.float16):
        for kind in (nn.LSTM, nn.GRU):
            for length, batch, width in ((35, 20, 200), (128, 64, 1024), (512, 256, 512)):
                name = f"{kind.__name__}, {length} x {batch} x {width}, {dtype}"
                yield name, trained(kind(width, width, 2), randn(length, batch, width, dtype=dtype))
        for layout in (torch.contiguous_format, torch.channels_last):
            for channels, side in ((64, 112), (2048, 7)):
                x = randn(64, channels, side, side, dtype=dtype).to(memory_format=layout)
                yield f"BatchNorm2d, {channels} x {side}, {dtype}, {layout}", trained(nn.BatchNorm2d(channels), x)
    yield "LSTM with dropout", trained(nn.LSTM(256, 256, 2, dropout=0.5), randn(64, 32, 256))
    scores = randn(400, 32, 64).log_softmax(-1).requires_grad_()
    labels, times, lengths = (torch.full((size,), n, dtype=torch.int32) for size, n in ((1600, 1), (32, 400), (32, 50)))
    yield "ctc_loss", lambda: F.ctc_loss(scores, labels.cuda(), times.cuda(), lengths.cuda()).backward()


def numerical() -> Iterator[tuple[str, Work]]:
    for shape in ((256, 1024), (256, 1000), (256, 1031), (4, 1 << 20), (4, 1_000_003)):
        yield f"fft, {shape}", functools.partial(torch.fft.fft, randn(shape, dtype=torch.complex64))
        yield f"rfft, {shape}", functools.partial(torch.fft.rfft, randn(shape))
    yield "rfft2", functools.partial(torch.fft.rfft2, randn(32, 512, 512))
    square = randn(1024, 1024)
    positive = square @ square.T + 1024 * torch.eye(1024, device="cuda")
    for name in ("inv", "cholesky", "qr", "svd", "eigh", "eig", "matrix_exp"):
        yield name, functools.partial(getattr(torch.linalg, name), positive)
    places = torch.randint(8192, (2, 200_000), generator=torch.Generator().manual_seed(0)).cuda()
    sparse = torch.sparse_coo_tensor(places, randn(200_000), (8192, 8192)).coalesce()
    dense: Any = randn(8192, 256)
    yield "COO times dense", lambda: sparse @ dense
    rows = sparse.to_sparse_csr()
    yield "CSR times dense", lambda: rows @ dense
    yield "COO times COO", lambda: sparse @ sparse


def others() -> Iterator[tuple[str, Work]]:
    x, keys = randn(1 << 24), torch.arange(1 << 20, device="cuda") % 1000
    yield "sort", x.sort
    yield "topk", lambda: x.view(64, -1).topk(50)
    yield "cumsum", lambda: x.cumsum(0)
    yield "sum over rows", lambda: x.view(-1, 16).sum(0)
    yield "unique", keys.unique
    yield "nonzero", keys.nonzero
    yield "Embedding", lambda: nn.Embedding(50_000, 256, device="cuda")(keys).sum().backward()
    for dtype in (torch.float32, torch.bfloat16):
        attention = nn.TransformerEncoderLayer(1024, 16, batch_first=True)
        yield f"TransformerEncoderLayer, {dtype}", trained(attention, randn(8, 2048, 1024, dtype=dtype))


for group in (layers, numerical, others):
    for name, work in group():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        print(f"figure\t{name.replace('torch.', '')}\t{torch.cuda.max_memory_allocated() - before}", flush=True)
