"""Hears where the simulated GPU departs from a real one, and says what that means for the run."""

import re

from ..core import journal, runtime, sites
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
_UNPLANNED = "this cuDNN is too old to plan without a GPU, so its workspaces are missing; PyTorch 2.8 has one that can"
_BENCHMARKED = "cudnn.benchmark chooses plans by timing them, and on a real card may choose ones with other workspaces"


def observe(event: int, call: bytes, address: int, size: int) -> None:
    name = call.decode()
    match event:
        case runtime.Event.READ if name == "cusparseSpGEMM_compute":
            sparse.count_product(address)
        case runtime.Event.READ:
            dispatch.answer_read(address, size)
        case runtime.Event.WORKSPACE:
            dispatch.note_missing_workspace()
            journal.approximate[_UNPLANNED] = None
        case runtime.Event.ESTIMATE:
            journal.approximate[f"{_named(_ESTIMATED, name) or name} depends on the card, and is an estimate"] = None
        case runtime.Event.TIME if "conv" in (dispatch.under_way() or ""):
            journal.approximate[_BENCHMARKED] = None
        case runtime.Event.REFUSAL:
            feature = f"{words} ({name})" if (words := _named(_FEATURES, name)) else name
            journal.stop(f"the simulated GPU does not model {feature}, called at {sites.current()}")


def _named(words: dict[str, str], call: str) -> str | None:
    return next((found for pattern, found in words.items() if re.search(pattern, call)), None)
