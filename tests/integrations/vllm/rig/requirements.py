"""Prints the installed vLLM's requirements, less those that only a GPU needs."""

import re
from importlib.metadata import requires

requirements = requires("vllm")
# vLLM lists its common requirements, then CUDA's, which start with its pin of numba.
last = next(at for at, line in enumerate(requirements) if re.match(r"numba\b", line))
print("\n".join(requirements[: last + 1]))
