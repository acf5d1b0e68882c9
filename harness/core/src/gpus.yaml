# The cards that `--gpu` names. The first is the default. A new card needs only a row here.
#
# product: the name that CUDA gives, on which scripts branch.
# memory: the least total that CUDA has been seen to report. It is less than nvidia-smi shows, and varies with the driver.
# context: an estimate in every case. It is rounded up from the memory in use, less PyTorch's reserved memory, in public
#   out-of-memory messages from the card. It grows with the kernels that a process loads, and reaches 1 GiB in some reports.
# capability (80 for 8.0), multiprocessors, l2_cache, bus_width (bits) and the clocks (MHz): from NVIDIA's list of CUDA
#   GPUs and its architecture white papers. cuDNN chooses its plans by them.
# each: the limits of one multiprocessor, from the CUDA programming guide's table of compute capabilities.
#
# Sources are under github.com.
- name: a100-80gb
  product: NVIDIA A100-SXM4-80GB
  memory: 81037MiB # 79.14 GiB in lianqi1008/Control-GIC#6
  context: 512MiB # 0.49 GiB
  capability: 80
  multiprocessors: 108
  each: {threads: 2048, blocks: 32, shared_memory: 164KiB}
  l2_cache: 40MiB
  bus_width: 5120
  clock: 1410
  memory_clock: 1593
- name: a100-40gb
  product: NVIDIA A100-SXM4-40GB
  memory: 42298834944 # bottlerocket-os/bottlerocket#3873
  context: 512MiB # 0.49 GiB
  capability: 80
  multiprocessors: 108
  each: {threads: 2048, blocks: 32, shared_memory: 164KiB}
  l2_cache: 40MiB
  bus_width: 5120
  clock: 1410
  memory_clock: 1215
- name: t4
  product: Tesla T4
  memory: 14909MiB # 14.56 GiB on Colab, in facebookresearch/tribev2#28, which does not name the card
  context: 128MiB # 0.12 GiB
  capability: 75
  multiprocessors: 40
  each: {threads: 1024, blocks: 16, shared_memory: 64KiB}
  l2_cache: 4MiB
  bus_width: 256
  clock: 1590
  memory_clock: 5001
- name: l4
  product: NVIDIA L4
  memory: 23583784960 # bottlerocket-os/bottlerocket-kernel-kit#139
  context: 256MiB
  capability: 89
  multiprocessors: 58
  each: {threads: 1536, blocks: 24, shared_memory: 100KiB}
  l2_cache: 48MiB
  bus_width: 192
  clock: 2040
  memory_clock: 6251
- name: a10g
  product: NVIDIA A10G
  memory: 22587MiB # TorchCodec's CUDA example
  context: 256MiB # 0.22 GiB on an A10, in zai-org/CogVLM#236
  capability: 86
  multiprocessors: 80
  each: {threads: 1536, blocks: 16, shared_memory: 100KiB}
  l2_cache: 6MiB
  bus_width: 384
  clock: 1710
  memory_clock: 6251
- name: l40s
  product: NVIDIA L40S
  memory: 45589MiB # NVIDIA/k8s-device-plugin#764
  context: 512MiB # 0.49 GiB on an L40, in QwenLM/Qwen3-VL#2097
  capability: 89
  multiprocessors: 142
  each: {threads: 1536, blocks: 24, shared_memory: 100KiB}
  l2_cache: 96MiB
  bus_width: 384
  clock: 2520
  memory_clock: 9001
- name: rtx-3060
  product: NVIDIA GeForce RTX 3060
  memory: 11931MiB # public logs of the 12 GB card
  context: 320MiB # taken from the RTX 3090
  capability: 86
  multiprocessors: 28
  each: {threads: 1536, blocks: 16, shared_memory: 100KiB}
  l2_cache: 2304KiB
  bus_width: 192
  clock: 1777
  memory_clock: 7501
- name: rtx-3090
  product: NVIDIA GeForce RTX 3090
  memory: 24156MiB # 23.59 GiB in bytedance/X-Portrait#7
  context: 320MiB # 0.30 GiB
  capability: 86
  multiprocessors: 82
  each: {threads: 1536, blocks: 16, shared_memory: 100KiB}
  l2_cache: 6MiB
  bus_width: 384
  clock: 1695
  memory_clock: 9751
- name: rtx-4090
  product: NVIDIA GeForce RTX 4090
  memory: 24084MiB # 23.52 GiB in pytorch/torchchat#1341
  context: 512MiB # 0.48 GiB
  capability: 89
  multiprocessors: 128
  each: {threads: 1536, blocks: 24, shared_memory: 100KiB}
  l2_cache: 72MiB
  bus_width: 384
  clock: 2520
  memory_clock: 10501
- name: rtx-5090
  product: NVIDIA GeForce RTX 5090
  memory: 33677180928 # aikitoria/open-gpu-kernel-modules#1
  context: 640MiB # 0.60 GiB in Wan-Video/Wan2.1#465
  capability: 120
  multiprocessors: 170
  each: {threads: 1536, blocks: 24, shared_memory: 100KiB}
  l2_cache: 96MiB
  bus_width: 512
  clock: 2407
  memory_clock: 14001
- name: h100-80gb
  product: NVIDIA H100 80GB HBM3 # the SXM card
  memory: 81079MiB # public logs, which reach 81090
  context: 768MiB
  capability: 90
  multiprocessors: 132
  each: {threads: 2048, blocks: 32, shared_memory: 228KiB}
  l2_cache: 50MiB
  bus_width: 5120
  clock: 1980
  memory_clock: 2619
- name: h200
  product: NVIDIA H200
  memory: 150109880320 # measured, in reports/on-card.md
  context: 768MiB # 628 to 836 MiB after a training, in the same report
  capability: 90
  multiprocessors: 132
  each: {threads: 2048, blocks: 32, shared_memory: 228KiB}
  l2_cache: 60MiB
  bus_width: 6016
  clock: 1980
  memory_clock: 3201
- name: b200
  product: NVIDIA B200
  memory: 182631MiB # public logs
  context: 768MiB # 0.70 GiB in stas00/ml-engineering, debug/pytorch.md
  capability: 100
  multiprocessors: 148
  each: {threads: 2048, blocks: 32, shared_memory: 228KiB}
  l2_cache: 126MiB
  bus_width: 7680
  clock: 1965
  memory_clock: 3996
