"""Every kind of plot, for columns of any names and any scale."""

import numpy as np

import perpend

PLAIN = ["price", "area", "rooms", "age", "distance"]
AWKWARD = [
    "价格（万元）每平方米，含税及其他费用的总计金额，按年度平均值计算",  # noqa: RUF001
    "<script>alert(1)</script>",
    '$a_1$ & "b" <img src=x> \\alpha',
    "المساحة بالمتر المربع",
    "WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW WWW",
]


def table(names, scale=1.0, offset=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)) + 0.6 * rng.normal(size=(300, 1))
    y = X @ [1, 0.4, -0.15, 0.05] + rng.normal(size=300)
    return dict(zip(names, [offset + scale * y, *X.T], strict=True))


def gallery(names, scale=1.0, offset=0.0):
    """The plots by name."""
    rows, formula = table(names, scale, offset), f"`{names[0]}` ~ ."
    y, *columns = rows.values()
    X = np.column_stack(columns)
    options = {"constraints": ["* >= 0"], "test_size": 0.25, "keep_coef": True}
    fit = perpend.fit(formula, rows, method="gd", validation_size=0.2, **options)
    of_rows = ["predicted", "residuals", "histogram", "qq", "coefficients", "contour"]
    plots = {name: fit.plot(name, rows) for name in of_rows}
    plots |= {name: fit.plot(name) for name in ("loss", "time")}

    methods = dict(zip(names[1:], ["gd", "minibatch", "adam", "direct"], strict=True))
    results = perpend.compare(formula, rows, methods=methods)
    plots |= {f"compare-{name}": results.plot(name) for name in ("loss", "time")}
    plots["compare-predicted"] = results.plot("predicted", rows)
    plots["rates"] = perpend.find_learning_rate(formula, rows).plot()
    plots["path"] = perpend.path(formula, rows).plot()
    plots["cv"] = perpend.cross_validate(formula, rows).plot()
    sweep = perpend.sweep(formula, rows, f"`{names[1]}` <= ?", scale * np.linspace(0, 1.5, 16))
    plots |= {f"sweep-{name}": sweep.plot(name) for name in ("coefficients", "objective")}
    plots["rolling"] = perpend.rolling(X, y, window=60, intercept=True).plot(names[1:])
    plots["components"] = perpend.nmf(scale * np.abs(X.T[:, :40]), rank=3).plot()

    x = np.linspace(0, 5, 300)
    points = {names[1]: x, names[0]: scale * (3 * np.exp(-x) + 0.1 * X[:, 0])}
    model = f"`{names[0]}` ~ a*exp(-k*`{names[1]}`)"
    curve = perpend.curve_fit(model, points, start={"a": scale, "k": 2})
    return plots | {"curve": curve.plot("curve", points)}
