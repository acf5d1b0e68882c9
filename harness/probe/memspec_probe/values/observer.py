"""Hears where the simulated GPU departs from a real one, and says what that means for the run."""

import re

from ..core import caveats, journal, runtime, sites
from ..core.caveats import Approximate
from . import dispatch, sparse

# By the name of a call that is refused.
_FEATURES = {
    r"Capture|Graph": "graphs that are built node by node",
    r"MallocAsync|MemPool": "the cudaMallocAsync allocator",
    r"^nccl": "this part of NCCL",
}
# By the name of a call that gives an estimate.
_ESTIMATED = {
    r"BatchNorm": "cuDNN's workspace for channels-last batch normalisation",
    r"RNN|Dropout": "cuDNN's workspace for recurrent layers",
    r"CTC": "cuDNN's workspace for the CTC loss",
    r"^cufft": "cuFFT's workspace",
    r"^cusolver": "cuSOLVER's workspace",
    r"^cusparse": "cuSPARSE's workspace",
}


def observe(event: int, call: bytes, address: int, size: int) -> None:
    name = call.decode()
    match event:
        case runtime.Event.READ if name == "cusparseSpGEMM_compute":
            sparse.count_product(address)
        case runtime.Event.READ:
            dispatch.answer_read(address, size)
        case runtime.Event.WORKSPACE:
            dispatch.note_missing_workspace()
            caveats.note(Approximate.UNPLANNED)
        case runtime.Event.ESTIMATE:
            caveats.note(Approximate.ESTIMATED, workspace=_named(_ESTIMATED, name) or name)
        case runtime.Event.TIME if "conv" in (dispatch.under_way() or ""):
            caveats.note(Approximate.BENCHMARKED)
        case runtime.Event.REFUSAL:
            feature = f"{words} ({name})" if (words := _named(_FEATURES, name)) else name
            journal.stop(f"the simulated GPU does not model {feature}, called at {sites.current()}")


def _named(words: dict[str, str], call: str) -> str | None:
    return next((found for pattern, found in words.items() if re.search(pattern, call)), None)
