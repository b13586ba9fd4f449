"""Runs a command, and prints its output, time and peak memory as JSON.

A child's peak memory starts at its parent's, so the parent has to be as small as this.
"""

import json
import resource
import subprocess
import sys
import time

MAXRSS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10

if __name__ == "__main__":
    start = time.perf_counter()
    output = subprocess.check_output(sys.argv[1:], text=True)
    seconds = time.perf_counter() - start
    peak_mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / MAXRSS_PER_MIB
    print(json.dumps({"output": output, "seconds": seconds, "peak_mib": peak_mib}))
