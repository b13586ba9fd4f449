"""Every race, with its rivals and its target. A new workload is a new entry."""

from bench import problems, solvers
from bench.array_race import ArrayRace
from bench.csv_race import CsvRace
from bench.results import Target

PLAIN_RIVALS = (solvers.normal_equations, solvers.centred_normal_equations)
BOUND_RIVALS = (solvers.gram_daqp, solvers.gram_piqp)

RACES: tuple[ArrayRace | CsvRace, ...] = (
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
    CsvRace("csv", (5_000_000, 20), Target(2, peak_mib=128)),
)
