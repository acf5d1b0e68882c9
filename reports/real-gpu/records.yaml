# Peaks that people measured on real GPUs and published. Each range is such a figure, give or take 1%, and `about` credits it.
# The scripts were written for memspec, to do the same work as the originals.
#
# Where a source gives the rise of the peak above the memory in use, the range is raised by `allocated`: the weights, the
# input and cuBLAS's workspace. That one figure is PyTorch's on the simulated GPU.
name: autoencoder-encodes-512-in-float16
about: InvokeAI's VAE benchmarks (github.com/invoke-ai/InvokeAI, fc1e4b0), on a PyTorch that they do not state.
steps:
  - script: {path: autoencoder.py, args: ["encode", "float16", "512"], gpu: rtx-4090}
    expect:
      allocated: 178595328
      peak_allocated: {min: 577512646, max: 585571580} # a rise of 384.28 MiB
---
name: autoencoder-decodes-1024-in-float16
about: InvokeAI's VAE benchmarks (github.com/invoke-ai/InvokeAI, fc1e4b0), on a PyTorch that they do not state.
steps:
  - script: {path: autoencoder.py, args: ["decode", "float16", "1024"], gpu: rtx-4090}
    expect:
      allocated: 176629248
      peak_allocated: {min: 2703569273, max: 2754618565} # a rise of 2434.22 MiB
---
name: autoencoder-decodes-1024-in-float32
about: InvokeAI's VAE benchmarks (github.com/invoke-ai/InvokeAI, fc1e4b0), on a PyTorch that they do not state.
steps:
  - script: {path: autoencoder.py, args: ["decode", "float32", "1024"], gpu: rtx-4090}
    expect:
      allocated: 336718336
      peak_allocated: {min: 4325787702, max: 4406374960} # a rise of 3842.7 MiB
---
name: convolution-in-3d
about: A rerun of the script in github.com/pytorch/pytorch/issues/166643, on PyTorch 2.9.1 with cuDNN 9.15.
steps:
  - script: {path: conv3d.py, gpu: a100-80gb}
    expect:
      peak_allocated: {min: 1782977290, max: 1818997032} # 1.6773 GiB
---
name: cross-entropy
about: Liger Kernel's benchmark data (github.com/linkedin/Liger-Kernel, ead96b6), from autumn 2024.
steps:
  - script: {path: layers.py, args: ["loss", "131072"], gpu: a100-80gb}
    expect:
      peak_allocated: {min: 42520305992, max: 43379302072} # 40960.125 MiB
---
name: language-model-head
about: Liger Kernel's benchmark data (github.com/linkedin/Liger-Kernel, ead96b6), from autumn 2024.
steps:
  - script: {path: layers.py, args: ["head", "4096"], gpu: a100-80gb}
    expect:
      peak_allocated: {min: 6324338691, max: 6452103109} # 6092.2822 MiB
---
name: gated-layer
about: Liger Kernel's benchmark data (github.com/linkedin/Liger-Kernel, ead96b6), from autumn 2024.
steps:
  - script: {path: layers.py, args: ["gated", "8192"], gpu: a100-80gb}
    expect:
      peak_allocated: {min: 6614970532, max: 6748606300} # 6372.25 MiB
---
name: gpt-2-training
about: Sebastian Raschka's LLMs from Scratch (github.com/rasbt/LLMs-from-scratch, 28c65cd, ch05/10_llm-training-speed), on PyTorch 2.6.
steps:
  - script: {path: gpt.py, gpu: a100-80gb}
    expect:
      peak_reserved: {min: 6272151196, max: 6398861320} # 5.9004 GiB
---
name: gpt-2-training-compiled
about: Sebastian Raschka's LLMs from Scratch (github.com/rasbt/LLMs-from-scratch, 28c65cd, ch05/10_llm-training-speed), on PyTorch 2.6.
steps:
  - script: {path: gpt.py, args: ["--batch", "32", "--compile", "default"], gpu: a100-80gb}
    expect:
      peak_reserved: {min: 23925890564, max: 24409241888} # 22.5078 GiB
---
name: gpt-2-training-compiled-on-four-cards
about: Sebastian Raschka's LLMs from Scratch (github.com/rasbt/LLMs-from-scratch, 28c65cd, ch05/10_llm-training-speed), on PyTorch 2.6.
steps:
  - script: {command: torchrun --nproc-per-node 4 reports/real-gpu/gpt.py --batch 32 --compile default, gpu: a100-80gb, gpus: 4, timeout: 1800}
    expect:
      peak_reserved: {min: 24233205138, max: 24722764837} # 22.7969 GiB
