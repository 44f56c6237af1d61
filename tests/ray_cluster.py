"""Runs the command in its arguments on a two-worker Ray cluster, and kills a worker in the middle of a cell.

The test starts this in a network namespace that has loopback alone.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

# With no cluster mode, Ray takes the loopback address and does not look for another.
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def kill_a_busy_worker():
    import psutil

    for process in psutil.Process().children(recursive=True):
        try:
            if any(file.path.endswith("/.lock") and "/logs/" in file.path for file in process.open_files()):
                process.kill()
                return True
        except psutil.Error:
            continue
    return False


def main():
    from ray.cluster_utils import Cluster

    node = {"object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(
        initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **node}
    )
    try:
        for _ in range(2):
            cluster.add_node(num_cpus=1, **node)
        sweep = subprocess.Popen(
            [sys.executable, "-m", "inspect_steering", *sys.argv[1:], "--ray", cluster.address]
        )
        while sweep.poll() is None:
            if any(Path("grid/logs").glob("*/*.eval")) and kill_a_busy_worker():
                print("killed a worker")
                break
            time.sleep(0.01)
        sys.exit(sweep.wait())
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main()
