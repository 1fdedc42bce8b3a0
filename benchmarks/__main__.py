import argparse
import os
from importlib import import_module

# Each module has `add_commands(subparsers)`, and sets `run` as a default.
COMMAND_MODULES = [
    "masks",
    "grammars",
    "budgets",
    "fast_forward",
    "processor",
    "serving",
    "processes",
    "wide",
    "walks",
    "longevity",
    "tools",
    "vllm_backend",
]


def main() -> int:
    for name in ("OMP_NUM_THREADS", "RAYON_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ[name] = "1"
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Measures guided beside other engines, each on one thread.",
    )
    subparsers = parser.add_subparsers(title="benchmarks", metavar="NAME", required=True)
    for name in COMMAND_MODULES:
        import_module(f"benchmarks.{name}").add_commands(subparsers)
    args = parser.parse_args()
    return args.run(args) or 0


if __name__ == "__main__":
    raise SystemExit(main())
