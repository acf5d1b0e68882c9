"""Runs a script on the real GPU with nothing of memspec in it: metered.py RESULT SCRIPT [ARGUMENTS].

RESULT.json gets its peaks, and RESULT.pickle PyTorch's snapshot, which shows where a simulated run parts from it.
"""

import json
import os
import runpy
import sys

import torch

if __name__ == "__main__":
    result, sys.argv = sys.argv[1], sys.argv[2:]
    sys.path[0] = os.path.dirname(sys.argv[0])
    torch.cuda.memory._record_memory_history(context="alloc", stacks="python")
    runpy.run_path(sys.argv[0], run_name="__main__")
    torch.cuda.synchronize()
    free, total = torch.cuda.mem_get_info()
    figures = {
        "peak_allocated": torch.cuda.max_memory_allocated(),
        "peak_reserved": torch.cuda.max_memory_reserved(),
        "outside": total - free - torch.cuda.memory_reserved(),
        "total": total,
        "card": torch.cuda.get_device_name(),
        "torch": torch.__version__,
        "cudnn": torch.backends.cudnn.version(),
    }
    with open(f"{result}.json", "w", encoding="utf-8") as file:
        json.dump(figures, file)
    torch.cuda.memory._dump_snapshot(f"{result}.pickle")
