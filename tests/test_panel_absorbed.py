"""Absorbed effects against explicit dummies and R's fixest."""

import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from helpers import column, near, simulated, value
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import betahat as bh
from betahat.estimate.absorbed import crosstabs, equations

DATA = simulated(400).with_columns(state=pl.col("firm") // 5, year=pl.col("t") % 6)


def codes(model):
    return {note.code for note in model.notes}


def slopes(model, name="estimate"):
    return [value(model, term, name) for term in ("x", "z")]


def dummies(frame, *effects):
    keys = (frame.select(pl.concat_str(each.split(":"), separator="/")) for each in effects)
    return np.hstack([key.to_dummies().to_numpy() for key in keys]).astype(float)


def without_singletons(frame, effects):
    while len(frame) > len(rest := frame.filter(pl.len().over(e.split(":")) > 1 for e in effects)):
        frame = rest
    return frame


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.integers(1, 4),
    st.sampled_from([["a"], ["a", "b"], ["b", "a", "c"], ["a:c", "b"], ["c", "b:c", "a"]]),
)
def test_random_panels_equal_dummies(seed, islands, effects):
    rng, n = np.random.default_rng(seed), 200
    island = rng.integers(0, islands, n)
    frame = pl.DataFrame(
        {
            "a": island * 100 + rng.geometric(0.15, n),
            "b": island * 100 + rng.integers(0, 5, n),
            "c": rng.integers(0, 3, n),
            "w": rng.uniform(0.2, 5, n),
            **dict(zip("xzy", rng.normal(size=(3, n)) + island, strict=True)),
        }
    )
    used = without_singletons(frame, effects)
    x = np.hstack([used["x", "z"].to_numpy(), dummies(used, *effects)])
    assume(len(used) > x.shape[1] + 5)
    root = np.sqrt(used["w"].to_numpy())
    solver = np.linalg.pinv(x * root[:, None], rcond=1e-10)
    beta = solver @ (used["y"].to_numpy() * root)
    residual = (used["y"].to_numpy() - x @ beta) * root

    model = bh.ols(f"y ~ x + z | {' + '.join(effects)}", frame, weights="w", se="HC0")
    assert (model.stats()["n"], model.stats()["n_dropped"]) == (len(used), n - len(used))
    assert column(model) == near(beta[:2])
    assert column(model, "std_error") == near(np.linalg.norm(solver[:2] * residual, axis=1))
    assert model.predict(used)["estimate"].to_numpy() == near(x @ beta, abs=1e-7)

    # Shuffled levels are predicted just where the dummies' rows span them.
    new = used.with_columns(pl.col("a").shuffle(seed))
    both = np.hstack([np.zeros((2 * len(used), 2)), dummies(pl.concat([used, new]), *effects)])
    old, rows = np.split(both, 2)
    spanned = np.abs(rows - rows @ np.linalg.pinv(old, rcond=1e-10) @ old).max(axis=1) < 1e-8
    assert model.predict(new)["estimate"].is_not_null().to_list() == spanned.tolist()


@pytest.mark.parametrize("fit, outcome", [(bh.ols, "y"), (bh.lpm, "b"), (bh.poisson, "n")])
@pytest.mark.parametrize("options", [{}, {"se": "classical", "weights": "w"}, {"freq": "f"}])
def test_models_equal_dummies(fit, outcome, options):
    terms = f"{outcome} ~ x + z + many + offset(log(pos) / 9)"
    got = fit(f"{terms} | firm + year", DATA, **options)
    expected = fit(f"{terms} + C(firm) + C(year)", DATA, **options)
    for name in ("estimate", "std_error", "p_value"):
        assert slopes(got, name) == near(slopes(expected, name), 1e-6)
    for name in {"n", "df_resid", "aic", "r2", "adj_r2", "rse", "pseudo_r2"} & set(got.stats()):
        assert got.stats()[name] == near(expected.stats()[name])
    assert got.predict()["estimate"].to_list() == near(expected.predict()["estimate"].to_list())
    assert got.anova()["statistic"].to_list() == near(
        expected.anova()["statistic"][:3].to_list(), 1e-6
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"se": "HC1"}, {"se": "HC2"}, {"se": "HC3", "freq": "f"}, {"cluster": "many"}],
    ids=str,
)
def test_one_effect_has_exact_intervals(options):
    got = bh.ols("y ~ x + z | firm", DATA, weights="w", **options)
    expected = bh.ols("y ~ x + z + C(firm)", DATA, weights="w", **options)
    assert slopes(got, "std_error") == near(slopes(expected, "std_error"))
    for model in (got, pickle.loads(pickle.dumps(got))):
        ours, theirs = (m.predict(DATA, interval="confidence")["high"] for m in (model, expected))
        assert ours.to_list() == near(theirs.to_list())


def test_leverage_is_exact_or_refused():
    got, expected = bh.ols("y ~ x | firm", DATA), bh.ols("y ~ x + C(firm)", DATA)
    assert got.influence().to_numpy() == near(expected.influence().to_numpy())
    for model in (bh.ols("y ~ x | firm + year", DATA), bh.poisson("n ~ x | firm", DATA)):
        with pytest.raises(bh.BetahatError, match="one absorbed effect"):
            model.predict(interval="confidence")
        with pytest.raises(bh.BetahatError, match="one absorbed effect"):
            model.with_se("HC3")


# fixest 0.14.2, with ^ for the colon and fixef.tol = 1e-10:
# m <- feols(lwage ~ union + married | EFFECTS, wagepan, cluster = CLUSTER)
# c(coef(m)[1], se(m)[1], pvalue(m)[1], nobs(m), r2(m, "wr2"))
FIXEST = [
    ("nr", ["nr"], [0.0700438139, 0.0251519696, 0.005542249416, 4360, 0.04983711591]),
    ("nr + year", ["educ"], [0.08336967861, 0.02857642225, 0.01290179721, 4360, 0.007634520018]),
    (
        "nr + year",
        ["nr", "year"],
        [0.08336967861, 0.02397656219, 0.01030609548, 4360, 0.007634520018],
    ),
    (
        "nr + educ:year",
        ["nr"],
        [0.08989058634, 0.02273588865, 8.713947493e-05, 4352, 0.007991809303],
    ),
    (
        "nr:black + year + exper",
        ["year"],
        [0.08042796276, 0.01937798502, 0.004292511459, 4360, 0.006477864352],
    ),
    (
        "educ:hours + year",
        ["exper"],
        [0.1346086777, 0.01691672449, 9.199365101e-07, 2588, 0.04042578213],
    ),
]


@pytest.mark.parametrize("effects, cluster, expected", FIXEST)
def test_clustered_errors_equal_fixest(effects, cluster, expected):
    model = bh.ols(f"lwage ~ union + married | {effects}", bh.example("wagepan"), cluster=cluster)
    found = [value(model, "union", name) for name in ("estimate", "std_error", "p_value")]
    assert [*found, model.stats()["n"], model.stats()["within_r2"]] == near(expected, 1e-6)


def test_an_absorbed_cluster_column_is_the_only_nested_effect():
    # se(feols(lwage ~ union + married | nr + educ, wagepan, cluster = ~educ))
    model = bh.ols("lwage ~ union + married | nr + educ", bh.example("wagepan"), cluster="educ")
    assert column(model, "std_error") == near([0.0394212795, 0.04887671284], 1e-6)


def test_a_negative_two_way_covariance_is_repaired_as_in_fixest():
    # se(feols(lwage ~ exper + union + factor(year), wagepan, cluster = ~educ + year))[1:4]
    with pytest.warns(bh.BetahatWarning, match="negative directions"):
        model = bh.ols(
            "lwage ~ exper + union + C(year)", bh.example("wagepan"), cluster=["educ", "year"]
        )
    assert column(model, "std_error")[:4] == near(
        [0.06379509921, 0.01985681477, 0.04246851471, 0.01784760985], 1e-6
    )


def test_poisson_equals_fixest():
    # m <- fepois(union ~ married + lwage | nr + year, wagepan, cluster = ~nr,
    #             ssc = ssc(K.adj = FALSE), glm.tol = 1e-12); c(coef(m), se(m), nobs(m), logLik(m))
    model = bh.poisson("union ~ married + lwage | nr + year", bh.example("wagepan"), cluster="nr")
    found = [*column(model), *column(model, "std_error"), *map(model.stats().get, ["n", "loglik"])]
    assert found == near(
        [0.08567776704, 0.3254678232, 0.06574536964, 0.1039581764, 2240, -1601.084435], 1e-6
    )


def test_transforms_and_levels_are_learned_after_singletons_go():
    loner = DATA.head(1).with_columns(firm=pl.lit(99, pl.Int64), x=1e3, g=pl.lit("A"))
    got = bh.ols("y ~ scale(x) + g | firm", pl.concat([loner, DATA]))
    assert got.coefficients().equals(bh.ols("y ~ scale(x) + g | firm", DATA).coefficients())
    assert got.stats()["n_dropped"] == 1 and codes(got) == {"singletons"}


def test_a_repeated_row_is_no_singleton():
    frame = DATA.with_columns(id=pl.col("t") % 300)
    repeated = frame[np.repeat(np.arange(len(frame)), frame["f"])]
    got, expected = bh.ols("y ~ x | id", frame, freq="f"), bh.ols("y ~ x | id", repeated)
    assert got.stats()["n"] == expected.stats()["n"]
    assert column(got, "std_error") == near(column(expected, "std_error"))


@pytest.mark.parametrize("fit, outcome", [(bh.ols, "y"), (bh.poisson, "n")])
def test_absorbed_columns_get_no_estimate(fit, outcome):
    frame = DATA.with_columns(
        age=1e6 + pl.col("year") - pl.col("firm").sin(), rest=pl.col("firm").sqrt() - pl.col("x")
    )
    with pytest.warns(bh.BetahatWarning, match="age has no variation.*rest is an exact comb"):
        model = fit(f"{outcome} ~ age + x + z + rest | firm + year", frame)
    plain = fit(f"{outcome} ~ x + z | firm + year", frame)
    assert value(model, "age") is None and value(model, "rest") is None
    assert slopes(model, "std_error") == near(slopes(plain, "std_error"))
    assert model.predict()["estimate"].to_list() == near(plain.predict()["estimate"].to_list())
    assert model.effects("age")["estimate"].item() is None
    assert "not estimable" in model.predict(frame.with_columns(pl.col("age") + 1))["note"][0]


def test_small_variation_within_groups_is_kept():
    frame = DATA.with_columns(
        pl.col("x") + 1e6 * pl.col("firm").sin(), pl.col("y") + 1e6 * pl.col("year")
    )
    got, expected = (bh.ols("y ~ x + z | firm + year", each) for each in (frame, DATA))
    assert column(got) == near(column(expected))
    assert column(got, "std_error") == near(column(expected, "std_error"))


def chain(firms):
    """Each worker links two neighbouring firms, so the network is as thin as it can be."""
    rng = np.random.default_rng(0)
    worker = np.arange(4 * (firms - 1)) // 4
    firm = worker + np.arange(len(worker)) % 2
    x = rng.normal(size=len(worker)) + firm / 100
    y = 2 * x + np.sqrt(firm) + rng.normal(size=len(worker))
    return pl.DataFrame({"worker": worker, "firm": firm, "x": x, "y": y, "size": np.sqrt(firm)})


def test_a_thin_network_is_solved_exactly():
    frame = chain(5_000)
    # In a tree, the two effects span the same space as their combination.
    expected = bh.ols("y ~ x | worker:firm", frame)
    with pytest.warns(bh.BetahatWarning, match="size has no variation"):
        got = bh.ols("y ~ x + size | worker + firm", frame)
    assert got.coefficients().row(0)[1:3] == near(expected.coefficients().row(0)[1:3], 1e-9)
    assert got.predict()["estimate"].to_numpy() == near(
        expected.predict()["estimate"].to_numpy(), abs=1e-7
    )


def test_an_unconverged_answer_is_refused(monkeypatch):
    monkeypatch.setattr(equations, "MAX_ITERATIONS", 5)
    monkeypatch.setattr(equations, "_FACTOR_CELLS", 0)
    with pytest.raises(bh.FitError, match="did not converge"):
        bh.ols("y ~ x | worker + firm", chain(2_000))


def test_many_batches_equal_one(monkeypatch, tmp_path):
    frame, formula = simulated(70_000), "n ~ x + z | firm:h + many + g"
    expected = bh.poisson("n ~ x + z + C(firm) * h + many + g", frame)
    for part, piece in enumerate(frame.sort("many").iter_slices(30_000)):
        piece.write_parquet(tmp_path / f"{part}.parquet")
    monkeypatch.setattr(crosstabs, "_WAITING_ROWS", 20_000)
    monkeypatch.setattr(equations, "_SHARED_CELLS", 10)
    got = bh.poisson(formula, tmp_path / "*.parquet")
    assert slopes(got, "std_error") == near(slopes(expected, "std_error"), 1e-6)


def test_fixed_effects_are_the_dummies_coefficients():
    frame = DATA.with_columns(pl.col("x") + 2000)
    found = bh.ols("y ~ x | g + firm", frame).fixed_effects()
    expected = bh.ols("y ~ 0 + g + C(firm) + x", frame)
    assert found["level"].head(5).to_list() == ["a", "b", "c", "0", "1"]
    assert found["estimate"].to_list() == near(np.insert(column(expected)[:-1], 3, 0), abs=1e-8)
    with pytest.raises(bh.BetahatError, match="absorbs no effects"):
        expected.fixed_effects()


def test_disconnected_effects_have_a_base_in_each_set():
    frame = DATA.with_columns(plant=pl.col("firm") % 2 * 10 + pl.col("year"))
    model = bh.ols("y ~ x | firm + plant", frame)
    plants = model.fixed_effects().filter(effect="plant", estimate=0)
    assert plants.select("level", "set").rows() == [("0", 1), ("10", 2)]
    assert "disconnected" in codes(model)
    notes = model.predict({"x": [0, 0], "firm": [0, 777], "plant": [10, 0]})["note"]
    assert "no rows link" in notes[0] and "firm has an unseen level" in notes[1]


@pytest.mark.parametrize("formula", ["log(pos) ~ x | firm:g + many + year", "y ~ 1 | firm"])
def test_saved_models_predict_alike(formula, tmp_path):
    model = bh.ols(formula, DATA, cluster="state")
    model.save(tmp_path / "model.json")
    new = DATA.with_columns(pl.col("firm").shuffle(1) + 1)
    for loaded in (bh.load(tmp_path / "model.json"), bh.load(tmp_path / "model.json", DATA)):
        assert loaded.predict(new).equals(model.predict(new))
        assert repr(loaded) == repr(model)
        assert loaded.fixed_effects().equals(model.fixed_effects())


def test_poisson_effects_are_percentages():
    model = bh.poisson("n ~ x + h | firm", DATA)
    assert model.effects("h")["estimate"].item() == near(100 * np.expm1(value(model, "h[v]")))
    with pytest.raises(bh.BetahatError, match="percent"):
        model.effects(kind="slope")


@pytest.mark.parametrize(
    "separating",
    [
        pl.col("rare") * pl.col("pos"),
        pl.col("rare") + pl.col("firm").sin() + pl.col("year"),
    ],
    ids=["alone", "with the effects"],
)
def test_poisson_separation_gives_the_finite_limit(separating):
    frame = DATA.with_columns(rare=(pl.col("n") == 0) & (pl.col("t") < 60)).with_columns(
        d=separating
    )
    with pytest.warns(bh.BetahatWarning, match="no finite estimate for d"):
        model = bh.poisson("n ~ d + x + z | firm + year", frame)
    expected = bh.poisson("n ~ x + z | firm + year", frame.filter(~pl.col("rare")))
    assert value(model, "d") is None and "collinear" not in codes(model)
    assert slopes(model) == near(slopes(expected))
    assert slopes(model, "std_error") == near(slopes(expected, "std_error"), 1e-6)
    assert set(model.predict(frame.filter("rare"))["estimate"]) == {0}


def test_poisson_separation_by_the_effects_alone():
    apart = DATA.with_columns(plant=pl.col("firm") % 2 * 10 + pl.col("year"))
    bridge = (
        apart.filter(pl.col("firm") == 0)
        .head(1)
        .with_columns(pl.col("plant") + 10, pl.col("n") * 0)
    )
    with pytest.warns(bh.BetahatWarning, match="exactly in 1 row"):
        model = bh.poisson("n ~ x + z | firm + plant", pl.concat([apart, bridge]))
    assert slopes(model) == near(slopes(bh.poisson("n ~ x + z | firm + plant", apart)))


def test_poisson_copes_with_counts_of_every_size():
    rng = np.random.default_rng(0)
    index = 2 * DATA["x"] + rng.normal(0, 4, 40)[DATA["firm"]] + 2 * DATA["year"]
    frame = DATA.with_columns(n=rng.poisson(np.exp(index) * rng.gamma(2, size=400)) + 1)
    with warnings.catch_warnings(action="error"):
        got = bh.poisson("n ~ x + z | firm + year", frame)
    assert slopes(got) == near(slopes(bh.poisson("n ~ x + z + C(firm) + C(year)", frame)), 1e-6)


def test_refusals():
    with pytest.raises(bh.DataError, match="alone in a group"):
        bh.ols("y ~ x | t", DATA)
    with pytest.raises(bh.DataError, match="clustered errors would be zero"):
        bh.ols("y ~ g", DATA, cluster="g")
    with pytest.raises(bh.FormulaError, match=r"biases.*clogit.*cre="):
        bh.probit("b ~ x | firm", DATA)
    with pytest.warns(bh.BetahatWarning, match="perfect"):
        bh.ols("I(x + sqrt(firm) + year) ~ x | firm + year", DATA)
