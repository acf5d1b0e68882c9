"""What the Python adapters share: the conversation with memspec, the case's names, and the count of host memory."""

import gc
import importlib
import itertools
import json
import math
import os
import re
import sys
import time
import warnings
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NoReturn, TypeVar

if sys.platform != "win32":
    import resource

Json = dict[str, Any]
T = TypeVar("T")

NOT_FINITE = {".inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}
MAX_VALUES = 1 << 22
MAX_ALIGNMENT = 4096
NAMING_ARGUMENTS = {"other", "mask", "source", "weight", "bias", "target", "key", "value", "module", "gradient"}
# How libraries refuse values. A `TypeError`, `AttributeError` or `KeyError` says that the call itself was miswritten.
REFUSALS = (ArithmeticError, AssertionError, IndexError, MemoryError, RuntimeError, ValueError)

# Libraries print. Only replies may reach the real standard output, so this comes before they are imported.
_replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
warnings.simplefilter("ignore")


class Unsupported(Exception):
    """The library cannot carry out a step or tell a fact, which is not the same as refusing it."""


class Refused(Exception):
    """The library refused a step. Any other exception is the adapter's own bug, and ends the process."""

    def __init__(self, error: Exception) -> None:
        self.error = error


@contextmanager
def refusing(*kinds: type[Exception], saying: str = "") -> Iterator[None]:
    """Surrounds one call of the library, which refuses with one of these exceptions, in words that match `saying`."""
    try:
        yield
    except kinds as error:
        if re.search(saying, str(error)):
            raise Refused(error) from error
        raise


def attempt(function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> T:
    """Calls the library. The adapter has worked out the arguments by now, so none of its errors can be a refusal."""
    with refusing(*REFUSALS):
        return function(*arguments, **keywords)


def send(reply: Json) -> None:
    _replies.write(json.dumps(reply, allow_nan=False).encode() + b"\n")
    _replies.flush()


def missing(package: str, error: ImportError) -> NoReturn:
    install = f"{sys.executable} -m pip install {package}"
    sys.exit(f"{error}\nInstall it with `{install}`, or name another Python with --python.")


def number(value: Any) -> Any:
    """A number from the wire, or nested lists of them."""
    return [number(item) for item in value] if isinstance(value, list) else NOT_FINITE.get(value, value)


def looked_up(arguments: Json, names: dict[str, Any]) -> Json:
    """With what each name among them stands for."""
    return {key: names.get(it, number(it)) if key in NAMING_ARGUMENTS else it for key, it in arguments.items()}


def index(text: str) -> Any:
    """What stands between the brackets of `x[...]`."""

    def item(word: str) -> Any:
        if ":" in word:
            return slice(*(int(bound) if bound.strip() else None for bound in word.split(":")))
        return None if word == "None" else ... if word == "..." else int(word)

    items = tuple(item(word.strip()) for word in text.split(",") if word.strip())
    return items[0] if len(items) == 1 else items


def values(count: int, elements: Callable[[], Any]) -> list[Any]:
    """The `values` fact, from a tensor's `tolist`."""

    def flat(item: Any) -> Iterable[Any]:
        if isinstance(item, list):
            return itertools.chain.from_iterable(map(flat, item))
        if item.imag:
            raise Unsupported("an element has an imaginary part")
        real = item.real
        return [real if math.isfinite(real) else ".nan" if math.isnan(real) else ".inf" if real > 0 else "-.inf"]

    if count > MAX_VALUES:
        raise Unsupported(f"at most {MAX_VALUES:,} elements are read at once")
    return list(flat(elements())) if count else []


def alignment(address: int) -> int:
    return math.gcd(address, MAX_ALIGNMENT)


class Storages:
    """Numbers storages and sums their host bytes. One leaves the sum when the library frees it, so a leak shows."""

    def __init__(self) -> None:
        self.host_bytes = self.peak_host_bytes = 0
        self._serial = itertools.count()
        self._alive: dict[int, tuple[int, object]] = {}

    def identify(self, storage: object, host_bytes: int) -> int:
        key = id(storage)

        def freed(_: object) -> None:
            del self._alive[key]
            self.host_bytes -= host_bytes

        if key not in self._alive:
            self._alive[key] = next(self._serial), weakref.ref(storage, freed)
            self.host_bytes += host_bytes
            self.peak_host_bytes = max(self.peak_host_bytes, self.host_bytes)
        return self._alive[key][0]


class Stopwatch:
    """Sums the time spent inside `with`, less that for which other programs had the processor."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def __enter__(self) -> None:
        self._before = _switches(), time.process_time()
        self._start = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        elapsed = time.perf_counter() - self._start
        (waits, interruptions), busy = self._before
        # Processor time misses a wait of the library's own, as for a GPU, so it stands in only where there was none.
        busy, now = time.process_time() - busy, _switches()
        self.seconds += min(elapsed, busy) if now[0] == waits and now[1] > interruptions else elapsed


def _switches() -> tuple[int, int]:
    """How often this process has given up the processor, and how often it was taken away."""
    if sys.platform == "win32":
        return 0, 0
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_nvcsw, usage.ru_nivcsw


class Case:
    """One case under way. A library fills in the methods that are left open."""

    operations: Collection[str]
    # Whether a result has no storage until it is evaluated.
    is_lazy = False

    def __init__(self, device: Json) -> None:
        self.device = device
        self.names: dict[str, Any] = {}
        self.storages = Storages()
        self.stopwatch: Stopwatch | None = None

    def working(self) -> AbstractContextManager[None]:
        """Surrounds the library's share of a step, which is what `memspec bench` times."""
        return self.stopwatch or nullcontext()

    def carry_out(self, operation: str, inputs: list[Any], arguments: Json) -> Any:
        """Returns the result. Each call that the library may refuse goes through `attempt`, inside `working`."""
        raise NotImplementedError

    def refusal(self, error: Exception) -> str:
        return "out_of_memory" if isinstance(error, MemoryError) else "invalid"

    def identify(self, value: Any) -> list[int]:
        """Enters a value's storages in `self.storages`, and returns a tensor's numbers there."""
        raise NotImplementedError

    def fact(self, name: str, subject: Any) -> Any:
        """`None` for a fact that the subject does not have."""
        raise NotImplementedError

    def host_bytes(self, fact: str) -> int:
        return self.storages.host_bytes if fact == "host_allocated" else self.storages.peak_host_bytes

    def locate(self) -> int:
        """The process that will carry out the next step."""
        return os.getpid()

    def close(self) -> None:
        """Undoes what a case that stopped short has left in the library."""

    def step(self, operation: str, arguments: Json, wanted: list[str]) -> Json:
        if operation not in self.operations:
            raise Unsupported(f"the adapter has no `{operation}`")
        out, of = arguments.pop("out", None), arguments.pop("of", [])
        reply: Json = {}
        try:
            self.bind(out, operation, of, dict(arguments))
        except Refused as refused:
            reply = self._describe(refused.error)
        if reply or operation == "module":
            gc.collect()  # Tracebacks and modules leave cycles, which may hold tensors.
        if self.stopwatch:
            return {**reply, "seconds": self.stopwatch.seconds}
        about = of if out is None else [out]
        subject = self.names.get(about[0]) if len(about) == 1 else None
        if subject is not None and (storages := self.identify(subject)):
            reply["storage"], *reply["other_storages"] = storages
        reply["facts"] = self.facts(wanted, subject)
        return reply

    def facts(self, wanted: list[str], subject: Any) -> Json:
        return {name: self._answer(name, subject) for name in wanted}

    def bind(self, out: str | None, operation: str, of: list[str], arguments: Json) -> None:
        if operation == "del":
            with self.working():
                for name in of:
                    del self.names[name]
        elif operation != "inspect":
            if operation == "activation_checkpoint":
                arguments |= {"out": out, "of": of}
            result = self.carry_out(operation, [self.names[name] for name in of], looked_up(arguments, self.names))
            if operation == "reset_peaks":
                self.storages.peak_host_bytes = self.storages.host_bytes
            elif result is not None and not (self.stopwatch or self.is_lazy):
                self.identify(result)  # For the peak, before it or what it replaces is dropped.
            if out is not None:
                result, self.names[out] = self.names.get(out), result
            if result is not None:
                with self.working():
                    del result

    def _describe(self, error: Exception) -> Json:
        return {"error": self.refusal(error), "message": str(error).partition("\n")[0] or type(error).__name__}

    def _answer(self, name: str, subject: Any) -> Any:
        try:
            return self.host_bytes(name) if name.endswith("host_allocated") else self.fact(name, subject)
        except Unsupported as why:
            return {"unsupported": str(why)}


class Forked(BaseException):
    """Raised in the parent of a `fork`, with the request that starts the next case."""


class Server:
    """Answers requests until memspec has no more."""

    def __init__(self) -> None:
        self._to_parent: int | None = None
        self._modules_frozen = 0
        self._imports: set[str] = set()

    def serve(self, start: Callable[[Json], Case]) -> None:
        case: Any = None
        line = sys.stdin.buffer.readline()
        while line:
            try:
                match json.loads(line):
                    case {"start": _} if self._to_parent is not None:
                        os.write(self._to_parent, " ".join(self._imports).encode() + b"\n" + line)
                        os._exit(0)
                    case {"start": device}:
                        self._freeze()
                        if case:
                            case.close()
                        case = start(device)
                        send({})
                    case {"step": step, "facts": wanted, **rest}:
                        [(operation, arguments)] = step.items()
                        case.stopwatch = Stopwatch() if rest.get("timed") else None
                        send(case.step(operation, arguments, wanted))
                    case {"locate": _}:
                        send({"pid": case.locate()})
                    case _:
                        raise Unsupported("the request is unknown")
            except Unsupported as why:
                send({"unsupported": str(why)})
            except Forked as forked:
                [line] = forked.args
                continue
            line = sys.stdin.buffer.readline()

    def _freeze(self) -> None:
        """The library's own objects are never garbage. Visiting them is slow, and would copy their pages in a fork."""
        if self._modules_frozen != len(sys.modules):  # It imports some of its parts only when they are used.
            self._modules_frozen = len(sys.modules)
            gc.freeze()

    def fork(self) -> None:
        """Leaves the rest of the case to a copy of this process, so that nothing it does reaches the next case."""
        if self._to_parent is not None:
            return
        from_child, to_parent = os.pipe()
        child = os.fork()
        if not child:
            self._to_parent = to_parent
            return
        os.close(to_parent)
        with os.fdopen(from_child, "rb") as pipe:
            imports, line = pipe.readline().decode().split(), pipe.readline()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status < 0:
            os.kill(os.getpid(), -status)
        if status:
            os._exit(status)
        for module in imports:
            self.load(module)
        raise Forked(line)

    def load(self, module: str) -> None:
        """Imports one that is slow to import, and has the parent of a fork do so too, for the cases to come."""
        if module not in self._imports:
            self._imports.add(module)
            importlib.import_module(module)
