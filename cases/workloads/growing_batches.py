"""Each batch is a little longer than the last, so no cached segment is ever large enough for the next one.

This wrote growing_batches.pickle, on PyTorch 2.16 and a simulated CUDA runtime.
"""

import torch

MIB = 1 << 20

torch.cuda.memory._record_memory_history(context=None)
losses = []
for length in (40, 50, 60, 70):
    batch = torch.empty(length * MIB, dtype=torch.uint8, device="cuda")
    losses.append(torch.empty(2 * MIB, dtype=torch.uint8, device="cuda"))
    del batch
torch.cuda.memory._dump_snapshot("growing_batches.pickle")
