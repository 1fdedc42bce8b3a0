"""A process's peak memory. This file imports nothing that would add to it."""

import resource
import sys


def peak_bytes() -> int:
    if sys.platform == "linux":  # where `ru_maxrss` would include the parent's
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
