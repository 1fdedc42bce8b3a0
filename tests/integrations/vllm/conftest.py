"""Real vLLM engines on a CPU. Weights do not matter here, so the models are tiny and random."""

import os

os.environ.update(
    GUIDED_VLLM="1",
    # Nothing is reported or fetched, and every socket is on loopback.
    VLLM_NO_USAGE_STATS="1",
    DO_NOT_TRACK="1",
    HF_HUB_OFFLINE="1",
    VLLM_HOST_IP="127.0.0.1",
    GLOO_SOCKET_IFNAME="lo",
    CUDA_VISIBLE_DEVICES="",
    VLLM_TARGET_DEVICE="cpu",
    VLLM_CPU_OMP_THREADS_BIND="nobind",
    OMP_NUM_THREADS="1",
    TRITON_INTERPRET="1",
    TORCH_COMPILE_DISABLE="1",
)
# Each engine imports thousands of modules; all but the first find their bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
