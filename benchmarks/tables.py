"""Seeded tables for the jobs."""

import numpy as np
import polars as pl


def xs(count):
    return [f"x{j}" for j in range(count)]


def formula(outcome, *terms):
    return f"{outcome} ~ {' + '.join(terms)}"


def simulated(rows, columns, factors=(), seed=0):
    """Correlated columns x0, x1, …; text factors g10, g50, … named for their levels; and the
    outcomes y (continuous), b (binary) and n (a count)."""
    rng = np.random.default_rng(seed + 1)
    common = rng.normal(size=rows)
    table = {name: rng.normal(size=rows) + 0.3 * common for name in xs(columns)}
    truth = np.random.default_rng(0)  # the same relations under every seed
    slopes = truth.normal(size=columns) / np.sqrt(columns)
    index = sum(slope * values for slope, values in zip(slopes, table.values(), strict=True))
    for levels in factors:
        codes = rng.integers(0, levels, rows)
        table[f"g{levels}"] = pl.Series([f"level{i:07}" for i in range(levels)]).gather(codes)
        index = index + truth.normal(0, 0.3, levels)[codes]
    table["y"] = index + rng.normal(size=rows)
    table["b"] = (index + rng.logistic(size=rows) > 0).astype(float)
    table["n"] = rng.poisson(np.exp(index / 2)).astype(float)
    return pl.DataFrame(table)


def in_chunks(rows, columns, factors=(), chunk=1_000_000):
    """The same kind of table as a lazy frame, for more rows than memory holds."""
    from polars.io.plugins import register_io_source

    def chunks(*_):
        for seed, start in enumerate(range(0, rows, chunk)):
            yield simulated(min(chunk, rows - start), columns, factors, seed)

    return register_io_source(chunks, schema=simulated(1, columns, factors).schema)
