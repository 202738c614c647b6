"""k-means and itemsets against a warm Spark MLlib on `local[2]`, from stored Parquet to written Parquet."""

import os
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks import harness, itemsets, kmeans
from benchmarks.harness import megabytes, seconds
from benchmarks.points import labels_of, write_points


@cache
def session():
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.memory": "8g",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "4",
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.log.level": "ERROR",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def spark_kmeans(path: Path, centers: np.ndarray) -> Path:
    """Through the JVM's own classes: only they take given centers, and no row passes through Python."""
    from pyspark.ml.feature import VectorAssembler
    from pyspark.mllib.common import _py2java
    from pyspark.mllib.linalg import Vectors

    spark, target = session(), path.with_suffix(".spark")
    context, packages = spark.sparkContext, spark._jvm.org.apache.spark
    frame = spark.read.parquet(str(path))
    rows = VectorAssembler(inputCols=frame.columns, outputCol="features").transform(frame).select("features")
    vectors = packages.ml.util.DatasetUtils.columnToOldVector(rows._jdf, "features").cache()
    start = packages.mllib.clustering.KMeansModel(_py2java(context, [Vectors.dense(center) for center in centers]))
    trainer = packages.mllib.clustering.KMeans().setK(len(centers)).setInitialModel(start)
    model = trainer.setMaxIterations(kmeans.ITERATIONS).setEpsilon(0.0).run(vectors)
    labels = spark._jsparkSession.createDataset(model.predict(vectors), packages.sql.Encoders.INT())
    labels.withColumnRenamed("value", "cluster").write().mode("overwrite").parquet(str(target))
    vectors.unpersist(True)
    return target


def spark_itemsets(source: Path, min_count: int) -> Path:
    from pyspark.ml.fpm import FPGrowth

    baskets, target = session().read.parquet(str(source)).repartition(2).cache(), source.with_suffix(".spark")
    found = FPGrowth(minSupport=(min_count - 0.5) / baskets.count(), numPartitions=8).fit(baskets).freqItemsets
    found.withColumnRenamed("freq", "count").write.mode("overwrite").parquet(str(target))
    baskets.unpersist(True)
    return target


def main(repeats: int = 0) -> None:
    rows = []

    def race(work: str, ours, theirs) -> tuple[object, Path]:
        ours()
        pithead, spark = harness.alternate({"Pithead": ours, "Spark": theirs}, repeats).values()
        ratio, memory = f"{spark.median / pithead.median:.0f}x", (megabytes(run.peak_bytes) for run in (pithead, spark))
        rows.append([work, seconds(pithead.median), seconds(spark.median), ratio, " / ".join(memory)])
        return pithead.answer, spark.answer

    with harness.scratch() as folder, harness.pithead() as server, harness.peer() as timed:
        # Small cases warm the JVM, so that each long run of Spark's need be made only once.
        case, small = kmeans.TARGETS[0], folder / "small.parquet"
        timed(spark_kmeans, small, write_points(small, 100_000, *case[1:]))
        timed(spark_itemsets, itemsets.stored(folder, itemsets.public("chess.dat")), 2_000)
        centers = write_points(path := folder / "points.parquet", *case)
        job, written = race(
            f"k-means, {kmeans.describe(*case)}",
            partial(kmeans.from_centers, server, server.client.upload(path), centers),
            partial(timed, spark_kmeans, path, centers),
        )
        assert (labels_of(job) == labels_of(written)).mean() > 0.9999
        for name in ("chess", "mushroom"):
            make, min_count = itemsets.CASES[name]
            source = itemsets.stored(folder, make())
            job, written = race(
                f"Itemsets, {name} at {min_count:,}",
                partial(harness.timed_job, server, "itemsets", server.upload(source), min_count=min_count),
                partial(timed, spark_itemsets, source, min_count),
            )
            assert itemsets.checksum(job.arrow("itemsets")) == itemsets.checksum(pq.read_table(written))
    harness.print_table(["Work", "Pithead", "Spark, warm", "Speed-up", "Largest process"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
