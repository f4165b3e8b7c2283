"""Values that R computed on the example data; fixtures/from_r.R makes them."""

import json
from pathlib import Path

import pytest
from helpers import column, near

import betahat as bh

R = json.loads((Path(__file__).parent / "fixtures/from_r.json").read_text())
SEATS, AUTO, MROZ, PANEL = map(bh.example, ("Carseats", "Auto", "mroz", "wagepan"))
CROSSED = "Sales ~ Price * ShelveLoc + US * ShelveLoc + Age"
LOGIT = "inlf ~ educ + exper * C(city)"
COUNTS = "narr86 ~ pcnv + inc86 + offset(log(qemp86 + 1))"


@pytest.mark.parametrize("case", R["linear"], ids=lambda case: case["formula"])
def test_columns_come_in_the_order_and_coding_of_r(case):
    model = bh.ols(case["formula"], SEATS)
    assert column(model) == near(case["estimate"])
    assert column(model, "std_error") == near(case["std_error"])
    assert (model.stats()["aic"], model.stats()["r2"]) == near((case["aic"], case["r2"]))


@pytest.mark.parametrize("se", ["HC0", "HC1", "HC2", "HC3"])
def test_robust_errors(se):
    models = {
        "weighted": bh.ols("mpg ~ horsepower + C(year)", AUTO, weights="weight", se=se),
        "logit": bh.logit(LOGIT, MROZ, se=se),
        "poisson": bh.poisson(COUNTS, bh.example("crime1"), se=se),
    }
    for name, model in models.items():
        assert column(model, "std_error") == near(R[name][se], rel=1e-6), name


def test_statistics_of_weighted_and_offset_models():
    weighted = bh.ols("mpg ~ horsepower + C(year)", AUTO, weights="weight").stats()
    assert (weighted["loglik"], weighted["f"]) == near(
        (R["weighted"]["loglik"], R["weighted"]["f"])
    )
    counts = bh.poisson(COUNTS, bh.example("crime1"))
    assert column(counts) == near(R["poisson"]["estimate"])
    assert (counts.stats()["aic"], counts.stats()["lr"]) == near(
        (R["poisson"]["aic"], R["poisson"]["lr"])
    )


def test_clustered_errors():
    one_way = bh.ols("lwage ~ union + C(exper)", PANEL, weights="hours", cluster="nr")
    assert column(one_way, "std_error") == near(R["one_way"])
    two_way = bh.ols("lwage ~ union + educ", PANEL).with_se(cluster=["nr", "year"])
    assert column(two_way, "std_error") == near(R["two_way"])
    assert [note.code for note in two_way.notes] == ["few_clusters"]
    logit = bh.logit("union ~ married + lwage", PANEL, cluster=["nr", "year"])
    assert column(logit, "std_error") == near(R["logit_two_way"], rel=1e-6)


def test_newey_west_orders_rows_by_time():
    shuffled = bh.example("phillips").sample(fraction=1, shuffle=True, seed=1)
    model = bh.ols("inf ~ unem", shuffled, se="HAC", time="year")
    assert column(model, "std_error") == near(R["newey_west"])


def test_type_two_anova():
    model = bh.ols(CROSSED, SEATS)
    assert model.anova()["statistic"].to_list() == near(R["anova"])
    assert model.with_se("HC3").anova()["statistic"].to_list() == near(R["anova_hc3"])
    assert bh.logit(LOGIT, MROZ).anova()["statistic"].to_list() == near(R["anova_logit"])
    with pytest.warns(bh.BetahatWarning, match="zero in every row"):
        holey = bh.ols("mpg ~ C(cylinders) * C(origin) + weight", AUTO)
    assert holey.anova()["statistic"].to_list() == near(R["anova_empty_cells"])


def test_linear_hypotheses():
    found = bh.ols(CROSSED, SEATS).test(["Price = 2*Age", "US[Yes] + ShelveLoc[Good] = 5"])
    assert found["statistic"].item() == near(R["hypothesis"])


def test_weighted_spline_interval_inside_and_beyond_the_data():
    model = bh.ols("mpg ~ ns(horsepower, df=4)", AUTO, weights="weight")
    found = model.predict(
        {"horsepower": [60, 300]}, interval="prediction", level=0.9, weights=[2000, 4000]
    )
    assert found.drop("note").to_numpy().ravel() == near(R["spline_interval"])
    assert found["note"].to_list() == [None, "extrapolates: horsepower is outside 46 to 230"]
