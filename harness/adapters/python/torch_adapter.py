"""PyTorch as a memspec target."""

import functools
import gc
import operator
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import protocol
from protocol import Json, Unsupported, attempt, refusing

try:
    import torch
    import torch.utils.checkpoint
except ImportError as error:
    protocol.missing("torch", error)

import torch_modules
import torch_training
from torch import Tensor, nn
from torch_gpu import BLOCK_FACTS, PINNED_FACTS, STATISTICS, Gpu, choose_gpu
from torch_parts import storages

MEMORY_FORMATS = {
    "contiguous": torch.contiguous_format,
    "channels_last": torch.channels_last,
    "channels_last_3d": torch.channels_last_3d,
    "preserve": torch.preserve_format,
}
DEVICE_OPERATIONS = {
    "alloc",
    "empty_cache",
    "empty_host_cache",
    "reset_peaks",
    "record_stream",
    "launch",
    "synchronize",
}


def creation(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda shape, **options: attempt(function, shape, **options)


def method(name: str) -> Callable[..., Any]:
    """For an operation whose arguments have the names that the method gives them."""
    return lambda x, **arguments: attempt(getattr(x, name), **arguments)


def positional(name: str) -> Callable[..., Any]:
    """For an operation with one argument, which the method knows by another name."""
    return lambda x, **argument: attempt(getattr(x, name), *argument.values())


def literal(values: Any, dtype: torch.dtype = torch.float32, **options: Any) -> Tensor:
    numbers = protocol.number(values)
    # Lists side by side that differ in depth, or a fraction for `uint64`.
    with refusing(TypeError, saying="sequence|list|integer is required"):
        return attempt(torch.tensor, numbers, dtype=dtype, **options)


TENSOR_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: creation(getattr(torch, name)) for name in ("empty", "zeros", "ones", "randn")},
    **{name: positional(name) for name in ("view", "reshape", "expand", "permute", "repeat")},
    **{name: method(name) for name in ("flatten", "transpose", "squeeze", "unsqueeze", "narrow", "diagonal", "unfold")},
    **{name: method(name) for name in ("detach", "clone", "contiguous", "to", "masked_select")},
    **{name: method(name) for name in ("add", "mul", "gt", "ge", "lt", "le", "logical_not")},
    **{name: method(name) for name in ("pin_memory", "to_sparse", "to_sparse_csr", "to_dense", "coalesce")},
    **{name: method(name) for name in ("indices", "values", "crow_indices", "col_indices")},
    "sparse_coo_tensor": lambda *parts, shape: attempt(torch.sparse_coo_tensor, *parts, shape),
    "sparse_csr_tensor": lambda *parts, shape: attempt(torch.sparse_csr_tensor, *parts, shape),
    "empty_strided": lambda shape, strides, **options: attempt(torch.empty_strided, shape, strides, **options),
    "tensor": literal,
    "index": lambda x, index: attempt(operator.getitem, x, protocol.index(index)),
    "as_strided": lambda x, shape, strides, offset=None: attempt(x.as_strided, shape, strides, offset),
    "cat": lambda *parts, dim=0: attempt(torch.cat, parts, dim),
    "stack": lambda *parts, dim=0: attempt(torch.stack, parts, dim),
    "fill": lambda x, value: attempt(x.fill_, protocol.number(value)),
    "masked_scatter": method("masked_scatter_"),
    **{name: method(name) for name in ("matmul", "exp", "add_", "mul_", "relu_", "exp_", "requires_grad_")},
    **torch_training.OPERATIONS,
}

TENSOR_FACTS: dict[str, Callable[[Tensor], Any]] = {
    "shape": Tensor.size,
    "dtype": lambda x: str(x.dtype).removeprefix("torch."),
    "nelement": Tensor.nelement,
    "element_size": Tensor.element_size,
    "nbytes": lambda x: x.nelement() * x.element_size(),
    "storage_nbytes": lambda x: sum(storage.nbytes() for storage in storages(x)),
    "nnz": lambda x: None if x.layout == torch.strided else x._nnz(),
    "requires_grad": lambda x: x.requires_grad,
    "getsizeof": sys.getsizeof,
}
STRIDED_FACTS: dict[str, Callable[[Tensor], Any]] = {
    "strides": Tensor.stride,
    "offset": Tensor.storage_offset,
    "contiguous": Tensor.is_contiguous,
    "alignment": lambda x: protocol.alignment(x.data_ptr()) if x.is_cpu and x.nelement() else None,
}
MODULE_FACTS: dict[str, Callable[[nn.Module], int]] = {
    "parameters": lambda module: sum(x.nelement() for x in module.parameters()),
    "parameter_bytes": lambda module: sum(x.nbytes for x in module.parameters()),
    "buffer_bytes": lambda module: sum(x.nbytes for x in module.buffers()),
}
FACTS = [*TENSOR_FACTS, *STRIDED_FACTS, *MODULE_FACTS, *STATISTICS, *PINNED_FACTS, *BLOCK_FACTS]
FACTS += ["values", "host_allocated", "peak_host_allocated", "rss_growth"]
FEATURES = ["meta", "pin_memory"]
# Their results' sizes depend on values, or they write where the indices say.
READING_OPERATIONS = {"to_sparse", "to_sparse_csr", "to_dense", "coalesce"}
OWN_OPERATIONS = {"arange", "module", "inspect", "del", "end", "activation_checkpoint", *torch_training.BLOCKS}
# Even on the host these ask the driver, after which no fork could use it. Most also import PyTorch's compiler.
LOOKING_FOR_GPUS = {"sgd", "adamw", "activation_checkpoint", "backward", "autocast"}


def needs_gpu(operation: str, arguments: Json) -> bool:
    pins = operation == "pin_memory" or arguments.get("pin_memory")
    is_within = any(needs_gpu(*inner) for step in arguments.get("steps", ()) for inner in step.items())
    return pins or is_within or operation in DEVICE_OPERATIONS or arguments.get("device") == "cuda"


class TorchCase(protocol.Case):
    operations = frozenset({*TENSOR_OPERATIONS, *DEVICE_OPERATIONS, *OWN_OPERATIONS})

    def __init__(self, device: Json, gpu: Gpu, server: protocol.Server) -> None:
        super().__init__(device)
        self.gpu, self.server = gpu, server
        self.made_up: set[int] = set()  # The host storages whose values came from a simulated device.
        self.block_sizes: dict[int, int] = {}
        self.open_blocks: list[AbstractContextManager[Any]] = []
        self.has_hidden_casts = self.has_hidden_saves = False

    def close(self) -> None:
        while self.open_blocks:
            self.call("end", [], {})

    def locate(self) -> int:
        self.server.fork()
        return super().locate()

    def step(self, operation: str, arguments: Json, wanted: list[str]) -> Json:
        if operation in LOOKING_FOR_GPUS:
            self.server.load("torch._dynamo")
            self.server.fork()
        if not self.gpu.started and needs_gpu(operation, arguments):
            self.gpu.admit(self.device)
            self.server.fork()
            self.gpu.start(self.device)
        return super().step(operation, arguments, wanted)

    def facts(self, wanted: list[str], subject: Any) -> Json:
        self.gpu.forget()
        return super().facts(wanted, subject)

    def carry_out(self, operation: str, inputs: list[Any], arguments: Json) -> Any:
        """Also counts what the step leaves on the host with no name: saved tensors, gradients and optimizers' state."""
        for module in (it for it in (*inputs, *arguments.values()) if isinstance(it, nn.Module)):
            self.bring_to_host(module)
        newest = torch._C._autograd._get_sequence_nr() - 1
        leaves = torch_training.leaves(inputs[0]) if operation == "backward" else []
        try:
            result = self.watch(operation, inputs, arguments)
        finally:
            unnamed = [leaf.grad for leaf in leaves if leaf.grad is not None]
            for x in torch_training.state(inputs[0]) if operation == "step" else unnamed:
                self.identify(x)
        if isinstance(result, Tensor) and torch._C._autograd._get_sequence_nr() > newest + 1 and not self.stopwatch:
            self.has_hidden_saves |= result.is_cpu and not torch_training.SHOWS_SAVED
            for x in torch_training.saved(result, newest) if torch_training.SHOWS_SAVED else ():
                self.identify(x)
        return result

    def bring_to_host(self, module: nn.Module) -> None:
        if vars(module).pop("is_meant_for_host", False):
            torch_modules.move(module, "cpu", self.gpu)
            gc.collect()
            for tensor in (*module.parameters(), *module.buffers()):
                self.identify(tensor)

    def watch(self, operation: str, inputs: list[Any], arguments: Json) -> Any:
        if not self.gpu.started:
            with self.working():
                return self.call(operation, inputs, arguments)

        if "mask" in arguments and self.is_made_up(arguments["mask"]):
            raise Unsupported("a simulated GPU cannot mask, since it holds no values")
        if operation in READING_OPERATIONS and self.is_made_up(inputs[0]) and not inputs[0].is_cuda:
            raise Unsupported("the tensor came from a simulated GPU, which holds no values")
        blocks_before, bytes_before = self.gpu.handed_out()
        with self.gpu.watched(fetches=operation in ("to", "backward", "activation_checkpoint")), self.working():
            result = self.call(operation, inputs, arguments)
            self.gpu.finish()
        self.gpu.forget()
        if isinstance(result, Tensor):
            own, (blocks, nbytes) = self.identify(result), self.gpu.handed_out()
            if any(map(self.is_made_up, [*inputs, *arguments.values()])):
                self.made_up.update(own)
            # Listing the blocks after each step would take quadratic time, and mostly the counters tell as much.
            is_new = result.layout == torch.strided and all(own[0] not in self.identify(x) for x in inputs)
            if blocks == blocks_before + 1 and result.nelement() and is_new:
                self.block_sizes[own[0]] = nbytes - bytes_before
        return result

    def call(self, operation: str, inputs: list[Any], arguments: Json) -> Any:
        if "dtype" in arguments:
            if not hasattr(torch, arguments["dtype"]):
                raise Unsupported(f"this PyTorch has no {arguments['dtype']}")
            arguments["dtype"] = getattr(torch, arguments["dtype"])
        if "memory_format" in arguments:
            arguments["memory_format"] = MEMORY_FORMATS[arguments["memory_format"]]
        if operation in torch_training.BLOCKS:
            self.open_blocks.append(attempt(torch_training.BLOCKS[operation], **arguments))
            self.open_blocks[-1].__enter__()
            self.has_hidden_casts |= torch.is_autocast_enabled("cpu")
            return None
        if operation == "end":
            self.open_blocks.pop().__exit__(None, None, None)
            return None
        if operation == "activation_checkpoint":
            body = functools.partial(self.run_function, **arguments)
            return attempt(torch.utils.checkpoint.checkpoint, body, *inputs, use_reentrant=False)
        if operation == "arange":
            return self.arange(**arguments)
        if operation == "module":
            module = torch_modules.build(self.gpu, **arguments)
            # One that is meant for the host stays on the meta device until it is used, and counts as if it were there.
            on_host = vars(module)["is_meant_for_host"] = arguments.get("device", "cpu") == "cpu"
            for tensor in (*module.parameters(), *module.buffers()):
                self.count(tensor, on_host)
            return module
        function = getattr(self.gpu, operation) if operation in DEVICE_OPERATIONS else TENSOR_OPERATIONS[operation]
        # On the meta device PyTorch promotes in Python, by tables that lack some dtypes.
        with refusing(KeyError, saying=r"^torch\."):
            return function(*inputs, **arguments)

    def run_function(self, *inputs: Any, of: list[str], out: str, steps: list[Json]) -> Any:
        names, depth = dict(zip(of, inputs, strict=True)), len(self.open_blocks)
        try:
            for step in steps:
                [(operation, given)] = step.items()
                arguments = protocol.looked_up(given, names)
                result, read = arguments.pop("out", ""), arguments.pop("of", [])
                if operation == "del":
                    names = {name: x for name, x in names.items() if name not in read}
                elif operation != "inspect":
                    names[result] = self.call(operation, [names[name] for name in read], arguments)
                    names.pop("", None)
            return names[out]
        finally:
            # PyTorch ends a second run by an exception, once it has all that it needs.
            while len(self.open_blocks) > depth:
                self.call("end", [], {})

    def host_bytes(self, fact: str) -> int:
        if self.has_hidden_saves:
            raise Unsupported("this PyTorch does not show what its graph saves on the host")
        if torch.is_autocast_enabled("cpu") or (self.has_hidden_casts and fact != "host_allocated"):
            raise Unsupported("PyTorch does not show the casts that autocast keeps on the host")
        return super().host_bytes(fact)

    def arange(self, shape: list[int], dtype: torch.dtype = torch.float32, **options: Any) -> Tensor:
        attempt(torch.arange(1).to, dtype)  # Refuses a dtype with no cast, even where no values are written.
        new = attempt(torch.empty, shape, dtype=dtype, **options)
        if new.is_meta or self.is_made_up(new):
            return new
        return attempt(new.copy_, attempt(torch.arange, new.nelement()).view(new.shape))

    def refusal(self, error: Exception) -> str:
        exhausted = isinstance(error, torch.cuda.OutOfMemoryError) or "can't allocate memory" in str(error)
        return "out_of_memory" if exhausted else super().refusal(error)

    def identify(self, value: Any) -> list[int]:
        return self.count(value, on_host=value.is_cpu) if isinstance(value, Tensor) else []

    def count(self, x: Tensor, on_host: bool) -> list[int]:
        return [self.storages.identify(storage, storage.nbytes() if on_host else 0) for storage in storages(x)]

    def is_made_up(self, x: Any) -> bool:
        if not isinstance(x, Tensor) or self.gpu.has_values:
            return False
        return x.is_cuda or not self.made_up.isdisjoint(self.identify(x))

    def fact(self, name: str, subject: Any) -> Any:
        if name in STATISTICS:
            return self.gpu.statistic(*STATISTICS[name])
        if name in PINNED_FACTS:
            return self.gpu.pinned(name)
        if isinstance(subject, Tensor):
            if name in TENSOR_FACTS:
                return TENSOR_FACTS[name](subject)
            if subject.layout != torch.strided:
                return None
            if name in STRIDED_FACTS:
                return STRIDED_FACTS[name](subject)
            if name in BLOCK_FACTS and subject.is_cuda:
                known = self.block_sizes.get(self.identify(subject)[0]) if name == "block_size" else None
                return known or self.gpu.block(subject).get(name)
            if name == "values":
                return self.values(subject)
        elif isinstance(subject, nn.Module):
            if name == "rss_growth":
                raise Unsupported("a module's weights are never written, so they do not become resident")
            return MODULE_FACTS[name](subject) if name in MODULE_FACTS else None
        return None

    def values(self, x: Tensor) -> list[Any]:
        if self.is_made_up(x):
            raise Unsupported("a simulated GPU holds no values")
        if x.is_cuda:
            # Fetching a strided tensor would pack it on the device first, and raise the peak.
            whole = x.as_strided([x.untyped_storage().nbytes() // x.element_size()], [1], 0)
            x = whole.cpu().as_strided(x.shape, x.stride(), x.storage_offset())
        try:
            return protocol.values(x.nelement(), x.tolist)
        except RuntimeError as error:
            raise Unsupported(f"PyTorch cannot read {x.dtype}") from error


def main() -> None:
    # Threads would not survive a fork, and the order of their allocations would vary.
    torch.autograd.set_multithreading_enabled(False)
    server, gpu = protocol.Server(), choose_gpu(real="--real-gpu" in sys.argv)
    abilities = {"device": gpu.name, "facts": FACTS, "features": FEATURES, "pytorch": True, "timed": True}
    protocol.send({"protocol": 1, "name": "torch", "version": torch.__version__, **abilities})
    server.serve(lambda device: TorchCase(device, gpu, server))


if __name__ == "__main__":
    main()
