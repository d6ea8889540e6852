import numpy as np
from scipy import stats

from wamprobe_core import uniform
from wamprobe_core.plugin import derive_seeds, normal


def test_draws_follow_their_distributions_across_and_within_contexts():
    seeds = np.arange(2000)
    for draw, law in ((uniform, "uniform"), (normal, "norm")):
        sample = draw(seeds, "label", (5,))
        assert stats.kstest(sample.ravel(), law).pvalue > 0.01
        other = np.column_stack([sample, draw(seeds, "other"), draw(seeds + 1, "label")])
        assert np.abs(np.corrcoef(other.T) - np.eye(7)).max() < 0.08


def test_a_draw_does_not_depend_on_its_neighbours():
    seeds = derive_seeds(np.arange(9), "run")
    assert (uniform(seeds, "x", (2, 3))[4:6] == uniform(seeds[4:6], "x", (2, 3))).all()
