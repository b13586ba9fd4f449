"""A short run of the simulation whose figures the manual gives."""

import runpy

from support import REPOSITORY


def test_intervals_cover_the_truth_wherever_it_lies():
    simulation = runpy.run_path(str(REPOSITORY / "bench" / "coverage.py"))
    for name, (interior, near, on) in simulation["table"](1000):
        assert min(interior.min(), near.min(), on.min()) >= 0.9, name
        # Classical intervals are exact in the interior. HC3 errs on the wide side by design.
        assert "robust" in name or interior.max() <= 0.975, name
