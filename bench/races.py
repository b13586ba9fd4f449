"""Every race, with its rivals and its target. A new workload is a new entry."""

from bench import file_race, lasso, problems, solvers, sparse, steps
from bench.array_race import ArrayRace
from bench.file_race import FileRace, GrowthRace
from bench.frame_race import FrameRace
from bench.results import Target
from bench.stream_race import STREAM_RACES, StreamRace

PLAIN_RIVALS = (solvers.normal_equations, solvers.centred_normal_equations)
BOUND_RIVALS = (solvers.gram_daqp, solvers.gram_piqp)
TABLE = (5_000_000, 20)

RACES: tuple[ArrayRace | FileRace | GrowthRace | FrameRace | StreamRace, ...] = (
    ArrayRace("plain-large", "Plain", problems.plain, (1_000_000, 100), PLAIN_RIVALS, Target(1.5)),
    ArrayRace("plain-small", "Plain", problems.plain, (1_000, 10), PLAIN_RIVALS, Target(3)),
    ArrayRace(
        "nonneg-small",
        "Non-negative",
        problems.non_negative,
        (100, 10),
        (solvers.scipy_nnls, solvers.gram_daqp),
        Target(2),
    ),
    ArrayRace(
        "nonneg-large",
        "Non-negative",
        problems.non_negative,
        (20_000, 1_000),
        (solvers.cholesky_nnls, *BOUND_RIVALS),
        Target(2),
    ),
    ArrayRace("box", "Box", problems.box, (500_000, 200), BOUND_RIVALS, Target(1.5)),
    ArrayRace(
        "simplex-tall",
        "Simplex, factor returns",
        problems.index_tracking,
        (2_500, 1_000),
        BOUND_RIVALS,
        Target(2.5),
    ),
    ArrayRace(
        "simplex-wide",
        "Simplex",
        problems.wide_mixture,
        (200, 5_000),
        (solvers.simplex_as_nnls,),
        Target(4),
    ),
    ArrayRace(
        "many-nonneg",
        "200,000 non-negative targets",
        problems.non_negative,
        (200, 12, 200_000),
        (solvers.daqp_loop, solvers.cholesky_nnls),
        Target(5),
    ),
    ArrayRace(
        "many-simplex",
        "200,000 simplex targets",
        problems.mixture,
        (200, 12, 200_000),
        (solvers.daqp_loop,),
        Target(5),
    ),
    ArrayRace(
        "rows",
        "Bounds, 10 equalities, 100 inequalities",
        problems.linear_rows,
        (10_000, 300),
        BOUND_RIVALS,
        Target(1.5),
        solvers.perpend_with_rows,
    ),
    ArrayRace(
        "lasso-wide",
        "Lasso path of 100",
        lasso.path,
        (500, 20_000),
        (lasso.adelie_path,),
        Target(2),
        lasso.perpend_path,
    ),
    ArrayRace(
        "lasso-tall",
        "Lasso path of 100",
        lasso.path,
        (100_000, 500),
        (lasso.sklearn_path, lasso.adelie_path),
        Target(1.5),
        lasso.perpend_path,
    ),
    ArrayRace(
        "lasso-cv",
        "Five-fold lasso",
        lasso.tuning,
        (100_000, 500),
        (lasso.sklearn_tuning,),
        Target(5),
        lasso.perpend_tuning,
    ),
    ArrayRace(
        "sparse-ridge",
        "Sparse ridge",
        sparse.ridge,
        (1_000_000, 100_000),
        (sparse.jacobi_cg,),
        Target(2),
        sparse.perpend_ridge,
    ),
    ArrayRace(
        "sparse-nonneg",
        "Sparse non-negative ridge",
        sparse.non_negative,
        (1_000_000, 100_000),
        (sparse.elastic_net,),
        Target(2),
        sparse.perpend_ridge,
    ),
    ArrayRace(
        "sgd",
        "One shuffled SGD epoch",
        steps.epoch,
        (1_000_000, 100),
        (steps.sklearn_epoch,),
        Target(3),
        steps.perpend_epoch,
    ),
    ArrayRace(
        "gradient",
        "100 gradient steps on the rows",
        steps.descent,
        (1_000_000, 100),
        (steps.numpy_descent,),
        Target(3),
        steps.perpend_descent,
    ),
    ArrayRace(
        "projection",
        "Projection onto the simplex",
        steps.nearest,
        (1_000_000, 1),
        (steps.numpy_nearest,),
        Target(5),
        steps.perpend_nearest,
    ),
    FileRace("csv-plain", "CSV", file_race.write_csv, ".csv", TABLE, Target(2, 128)),
    FileRace(
        "csv-quoted",
        "CSV, all quoted, with a category",
        file_race.write_quoted_csv,
        ".csv",
        TABLE,
        Target(1, 128),
        file_race.ZONES,
    ),
    GrowthRace("csv-growth", (2_000_000, 20), Target(0.9, 128)),
    FileRace(
        "parquet-zstd", "Parquet, zstd", file_race.write_parquet, ".parquet", TABLE, Target(2, 256)
    ),
    FileRace(
        "parquet-snappy",
        "Parquet, Snappy",
        file_race.write_snappy_parquet,
        ".parquet",
        TABLE,
        Target(2, 256),
    ),
    FrameRace("frame-narrow", (2_000_000, 20), Target(0.67)),
    FrameRace("frame-wide", (1_000_000, 100), Target(0.67)),
    *STREAM_RACES,
)
