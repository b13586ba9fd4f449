"""A Spark cluster of two executors on loopback, and a way to lose one of them."""

import os
import signal
import sys
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

from perpend._spark_tasks import answer


def start(scratch):
    home = str(Path(pyspark.__file__).parent)
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_HOME=home, PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        "spark.local.dir": str(scratch / "local"),
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        # The tests' functions must be found on the executors.
        "spark.executorEnv.PYTHONPATH": os.pathsep.join(
            filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
        ),
    }
    return SparkSession.builder.master("local-cluster[2,1,2048]").config(map=settings).getOrCreate()


def ancestors(process):
    while process > 1:
        yield process
        process = int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])


def kill_own_executor_once(marker, test_process):
    """From a task: kills the executor that runs it, which the test started."""
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return
    line = list(ancestors(os.getpid()))
    for process in line[: line.index(test_process)]:
        if b"CoarseGrainedExecutorBackend" in Path(f"/proc/{process}/cmdline").read_bytes():
            marker.write_text("killed")
            os.kill(process, signal.SIGKILL)
            os._exit(1)


def answer_after(action, request, shard):
    """Stands in for the work of a task that computes a gradient."""
    action()
    return answer(request, shard)
