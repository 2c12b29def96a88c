"""Seeded simulations with a known truth: 95% intervals must cover it 92 to 98% of the time."""

import numpy as np
import pytest

from kernelcover.core.assess.accuracy import (
    OUTSIDE,
    Strata,
    Tally,
    overall_accuracy,
    sample_figures,
    weighted_figures,
)
from kernelcover.core.assess.mcnemar import mcnemar

RUNS = 1000
# Pixels of a whole map, as (reference, map).
POPULATION = 100 * np.array([[80, 16, 9], [12, 160, 21], [8, 24, 270]])


def truth_of(population):
    """The figures of a whole map, straight from their definitions."""
    p = population / population.sum()
    rows, columns, hits = p.sum(axis=1), p.sum(axis=0), np.diag(p)
    chance = (rows * columns).sum()
    return {
        "overall": hits.sum(),
        "kappa": (hits.sum() - chance) / (1 - chance),
        "users": hits / columns,
        "producers": hits / rows,
        "f1": 2 * hits / (rows + columns),
        "area": population.sum(axis=1),
        "quantity": np.abs(rows - columns).sum() / 2,
        "allocation": np.minimum(rows - hits, columns - hits).sum(),
    }


def coverage(runs, truth, names):
    """The share of intervals that hold the truth, for each figure and class."""
    shares = {}
    for name in names:
        estimates = np.array([np.atleast_1d(getattr(figures, name)) for figures in runs])
        for k, true in enumerate(np.atleast_1d(truth[name])):
            shares[name, k] = np.mean([e.low <= true <= e.high for e in estimates[:, k]])
    return shares


def misses(shares):
    """Outside 92 to 98%. Some figures may be slightly too cautious, as docs/accuracy.md states."""
    highest = {"f1": 0.99, "quantity": 0.99}
    return {k: x for k, x in shares.items() if not 0.92 <= x <= highest.get(k[0], 0.98)}


def tally_of(matrix):
    reference, mapped = np.nonzero(matrix)
    return Tally(reference, mapped, matrix[reference, mapped], len(matrix))


def stratified_runs(population, counts, rng):
    area = population.sum(axis=0)
    for _ in range(RUNS):
        tally = tally_of(rng.multinomial(counts, (population / area).T).T)
        yield weighted_figures(tally, Strata(tally.mapped, area))


def test_simple_random_points():
    rng = np.random.default_rng(0)
    draws = rng.multinomial(400, POPULATION.ravel() / POPULATION.sum(), RUNS)
    runs = [sample_figures(tally_of(draw.reshape(3, 3))) for draw in draws]
    names = ["overall", "kappa", "users", "producers", "f1", "quantity", "allocation"]
    assert not misses(coverage(runs, truth_of(POPULATION), names))


def test_stratified_points():
    runs = list(stratified_runs(POPULATION, [100, 100, 100], np.random.default_rng(0)))
    truth = truth_of(POPULATION)
    assert not misses(coverage(runs, truth, truth))


def test_a_rare_class_whose_omissions_are_seldom_drawn():
    population = np.array([[1760, 190, 400], [130, 29_670, 1790], [110, 2140, 62_310]])
    runs = list(stratified_runs(population, [75, 165, 325], np.random.default_rng(0)))
    truth = truth_of(population)
    assert not misses(coverage(runs, truth, ["area", "producers"]))
    symmetric = [abs(run.area[0].value - truth["area"][0]) <= 1.96 * run.area[0].se for run in runs]
    assert np.mean(symmetric) < 0.92


def test_a_part_of_the_sampled_region():
    rng = np.random.default_rng(0)
    outside = np.array([5000, 30_000, 10_000])
    frame = np.vstack([POPULATION, outside])
    runs = []
    for _ in range(RUNS):
        draw = rng.multinomial(200, (frame / frame.sum(axis=0)).T).T
        row, stratum = np.nonzero(draw)
        reference, mapped = (np.where(row == 3, OUTSIDE, side) for side in (row, stratum))
        tally = Tally(reference, mapped, draw[row, stratum], 3)
        runs.append(weighted_figures(tally, Strata(stratum, frame.sum(axis=0))))
    assert not misses(coverage(runs, truth_of(POPULATION), ["overall", "area", "producers"]))


class Parcels:
    """A map of parcels of very unequal size, in which errors come parcel by parcel."""

    def __init__(self, rng, likeness):
        self.rng = rng
        self.classes = rng.choice(3, 20_000, p=[0.25, 0.3, 0.45])
        sizes = np.ceil(rng.lognormal(3.5, 0.7, 20_000)).astype(int)
        usual = (POPULATION / POPULATION.sum(axis=1, keepdims=True))[self.classes]
        own = rng.gamma(usual * (1 / likeness - 1)) + 1e-12
        self.pixels = rng.multinomial(sizes, own / own.sum(axis=1, keepdims=True))
        self.population = np.array([self.pixels[self.classes == k].sum(axis=0) for k in range(3)])

    def draw(self, count):
        chosen = self.rng.choice(len(self.classes), count, replace=False)
        group, mapped = np.nonzero(self.pixels[chosen])
        count = self.pixels[chosen][group, mapped]
        return Tally(self.classes[chosen][group], mapped, count, 3, group)


@pytest.mark.parametrize("likeness", [0.02, 0.3])
def test_polygons(likeness):
    parcels = Parcels(np.random.default_rng(0), likeness)
    truth, area = truth_of(parcels.population), parcels.population.sum(axis=0)
    tallies = [parcels.draw(100) for _ in range(RUNS)]
    names = ["overall", "kappa", "users", "producers", "f1"]
    assert not misses(coverage([sample_figures(t) for t in tallies], truth, names))
    weighted = [weighted_figures(t, Strata(t.mapped, area)) for t in tallies]
    assert not misses(coverage(weighted, truth, [*names, "area"]))


def test_few_polygons_and_what_counting_their_pixels_as_points_would_do():
    parcels = Parcels(np.random.default_rng(0), 0.3)
    truth = truth_of(parcels.population)["overall"]
    by_polygon, by_pixel = [], []
    for _ in range(RUNS):
        tally = parcels.draw(25)
        correct = np.repeat(tally.reference == tally.mapped, tally.count)
        by_polygon.append(overall_accuracy(correct, np.repeat(tally.group, tally.count)))
        by_pixel.append(overall_accuracy(correct))
    assert 0.92 <= np.mean([e.low <= truth <= e.high for e in by_polygon]) <= 0.98
    assert np.mean([e.low <= truth <= e.high for e in by_pixel]) < 0.6


@pytest.mark.parametrize("polygons", [15, 80])
def test_mcnemar_keeps_its_level_on_polygons(polygons):
    rng = np.random.default_rng(0)
    adjusted, naive = [], []
    for _ in range(RUNS):
        groups = np.repeat(np.arange(polygons), rng.integers(5, 80, polygons))
        first, second = (rng.random(len(groups)) < rng.beta(3, 1, polygons)[groups] for _ in "ab")
        adjusted.append(mcnemar(first, second, groups).p_value < 0.05)
        naive.append(mcnemar(first, second).p_value < 0.05)
    assert 0.02 <= np.mean(adjusted) <= 0.08
    assert np.mean(naive) > 0.3
