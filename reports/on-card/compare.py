"""Runs the project's trainings on this machine's GPU and under `memspec run`: compare.py MEMSPEC CARD FOLDER.

FOLDER gets the figures, as `figures.json`, and both snapshots of each run. Nothing else may use the GPU meanwhile.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
# A command under `reports`, and the allocator's settings.
RUNS = [
    ("workloads/mlp.py", ""),
    ("workloads/gpt2_varlen.py", ""),
    ("workloads/gpt2_varlen.py", "expandable_segments:True"),
    ("workloads/gpt2_varlen.py", "max_split_size_mb:128"),
    ("workloads/llama_8b.py", ""),
    ("workloads/resnet50.py", ""),
    ("workloads/value-dependent/trainer.py", ""),
    ("workloads/value-dependent/generate.py", ""),
    ("trainings/convnet.py resnet50 256 amp channels_last", ""),
    ("trainings/convnet.py vgg16 128 amp", ""),
    ("trainings/convnet.py efficientnet_b0 128", ""),
    ("trainings/graphed_decoder.py", ""),
    ("real-gpu/autoencoder.py decode float16 1024", ""),
    ("real-gpu/conv3d.py", ""),
    ("real-gpu/layers.py head 4096", ""),
    ("real-gpu/gpt.py", ""),
    ("real-gpu/gpt.py --layers 2 --compile default", ""),
    ("real-gpu/gpt.py --layers 2 --compile reduce-overhead", ""),
    ("on-card/workspaces.py", ""),
]
memspec, card, folder = os.path.abspath(sys.argv[1]), sys.argv[2], Path(sys.argv[3]).resolve()


def start(launcher: list[str], command: str, conf: str) -> tuple[str, dict[str, int]]:
    """Its standard output, and the figures that the script printed."""
    script, *arguments = command.split()
    variables = os.environ | {"PYTORCH_CUDA_ALLOC_CONF": conf}
    ran = subprocess.run(
        [*launcher, HERE.parent / script, *arguments], env=variables, cwd=folder, capture_output=True, text=True
    )
    print(command, conf, ran.returncode, ran.stderr[-600:] if ran.returncode else "", flush=True)
    lines = (line.split("\t") for line in (ran.stdout + ran.stderr).splitlines() if line.startswith("figure\t"))
    return ran.stdout, {name: int(size) for _, name, size in lines}


def real(number: int) -> dict[str, Any]:
    result = folder / f"{number}-real"
    _, printed = start([sys.executable, str(HERE / "metered.py"), str(result)], *RUNS[number])
    found = result.with_suffix(".json")
    return {**(json.loads(found.read_text()) if found.exists() else {}), "printed": printed}


def simulated(number: int) -> dict[str, Any]:
    options = ["--gpu", card, "--format", "json", "--snapshot", f"{number}-simulated.pickle"]
    output, printed = start([memspec, "run", *options, "--", sys.executable], *RUNS[number])
    report = json.loads(output or "{}")
    peaks = {name: row[name] for row in report.get("devices", []) for name in ("peak_allocated", "peak_reserved")}
    return {**peaks, "verdict": report.get("verdict"), "reason": report.get("reason"), "printed": printed}


folder.mkdir(parents=True, exist_ok=True)
with ThreadPoolExecutor(3) as pool:
    simulations, rows = pool.map(simulated, range(len(RUNS))), []
    for number, (command, conf) in enumerate(RUNS):
        rows.append({"command": command, "alloc_conf": conf, "real": real(number), "simulated": next(simulations)})
        (folder / "figures.json").write_text(json.dumps(rows, indent=1))
