"""How often the comparison calls luck an edge, how often it finds a real one, and how long it takes."""

import math
from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np
import polars as pl

from benchmarks.measure import cpu_seconds, report
from edgeproof.market.clock import MINUTE, time_column
from edgeproof.validation.comparison import compare

STEPS, CANDIDATES, REPETITIONS = 1152, 6, 2000
STEP_SIZE = 0.001

# Each shape has a mean of 0, and its sum over n steps has a variance of about n.
Shape = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]


def student(rng, size):
    return rng.standard_t(3, size) / math.sqrt(3)


def autoregressive(rho, rng, size):
    values = rng.standard_normal(size)
    values[:, 0] /= math.sqrt(1 - rho**2)
    # Each pass doubles how far back a value remembers.
    for lag in 2 ** np.arange(size[1].bit_length()):
        values[:, lag:] += rho**lag * values[:, :-lag]
    return (1 - rho) * values


def left_skewed(rng, size):
    return (math.sqrt(math.e) - rng.lognormal(size=size)) / math.sqrt(math.e * (math.e - 1))


def rare_losses(rng, size):
    return (0.01 - (rng.random(size) < 0.01)) / math.sqrt(0.01 * 0.99)


# With the least share of edges of four standard errors that must be found.
SHAPES: dict[str, tuple[Shape, float]] = {
    "Student-t(3)": (student, 85),
    "AR(1) at 0.5": (partial(autoregressive, 0.5), 85),
    "Left-skewed lognormal": (left_skewed, 70),
    "Small gains, a large loss at 1% of steps": (rare_losses, 0),
    "AR(1) at 0.9": (partial(autoregressive, 0.9), 0),
    "AR(1) at 0.99": (partial(autoregressive, 0.99), 0),
}


def curve(log_returns: np.ndarray) -> pl.DataFrame:
    times = 1_750_000_200_000 + 5 * MINUTE * np.arange(len(log_returns) + 1)
    return pl.DataFrame(
        {"time": time_column("time", times), "equity": 1000 * np.exp(np.append(0, log_returns.cumsum()))}
    )


def curves(shape: Shape, rng: np.random.Generator, candidates: int, edge: float = 0) -> list[pl.DataFrame]:
    """A baseline, then candidates that differ from it independently, by `edge` standard errors on average."""
    market = 2 * STEP_SIZE * rng.standard_normal(STEPS)
    differences = STEP_SIZE * (shape(rng, (candidates, STEPS)) + edge / math.sqrt(STEPS))
    return [curve(market), *(curve(market + row) for row in differences)]


def better_pct(shape: Shape, repetitions: int, *, candidates: int = 1, edge: float = 0, prior_trials: int = 0) -> float:
    """The share of comparisons that call any candidate better."""
    rng, hits = np.random.default_rng(1), 0
    for seed in range(repetitions):
        baseline, *others = curves(shape, rng, candidates, edge)
        hits += any(result.verdict == "better" for result in compare(baseline, others, prior_trials, seed))
    return 100 * hits / repetitions


def main() -> None:
    (baseline, *others), seeds = curves(student, np.random.default_rng(0), CANDIDATES), count()
    [seconds] = cpu_seconds(lambda: compare(baseline, others, seed=next(seeds)), rounds=5)
    report("One comparison", f"{CANDIDATES} candidates, {STEPS:,} steps", 1000 * seconds, most=100, unit=" ms")

    for name, (shape, power) in SHAPES.items():
        print(f"  {name}")
        false = better_pct(shape, REPETITIONS, candidates=CANDIDATES)
        report("  No edge, any of six better", f"{REPETITIONS:,} repetitions", false, most=5, unit="%")
        false = better_pct(shape, REPETITIONS, candidates=1)
        report("  No edge, a lone candidate better", f"{REPETITIONS:,} repetitions", false, most=5, unit="%")
        false = _best_of_search_pct(shape, REPETITIONS // 2, 200)
        report(
            "  No edge, the best of 201 better", f"{REPETITIONS // 2:,} repetitions, 200 prior", false, most=5, unit="%"
        )
        # A verdict depends on the other candidates only through their number.
        found = better_pct(shape, REPETITIONS, edge=4, prior_trials=CANDIDATES - 1)
        if power:
            report("  Edge of 4 errors found among six", f"{REPETITIONS:,} repetitions", found, least=power, unit="%")
        else:
            print(f"    Edge of 4 errors found among six: {found:.2f}%")
        for edge in (6, 8):
            found = better_pct(shape, REPETITIONS // 2, edge=edge, prior_trials=200)
            print(f"    Edge of {edge} errors found after 200 prior trials: {found:.2f}%")


def _best_of_search_pct(shape: Shape, repetitions: int, prior_trials: int) -> float:
    """A search keeps the candidate with the highest gain, and declares the rest as prior trials."""
    rng, hits = np.random.default_rng(2), 0
    for seed in range(repetitions):
        tried = STEP_SIZE * shape(rng, (prior_trials + 1, STEPS))
        [result] = compare(curve(np.zeros(STEPS)), curve(tried[tried.sum(axis=1).argmax()]), prior_trials, seed)
        hits += result.verdict == "better"
    return 100 * hits / repetitions
