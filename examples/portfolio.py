"""Portfolio weights that track a fund, on made-up daily returns. It writes two plots."""

import numpy as np

import perpend

TRUTH = {"bonds": 0.3, "value": 0.45, "growth": 0.25, "small": 0, "property": 0, "gold": 0}

rng = np.random.default_rng(0)
market = rng.normal(0, 0.01, (750, 1))
assets = market * [0.1, 0.9, 1.2, 1.1, 0.7, 0] + rng.normal(0, 0.005, (750, len(TRUTH)))
fund = assets @ list(TRUTH.values()) + rng.normal(0, 0.002, 750)
returns = {"fund": fund, **dict(zip(TRUTH, assets.T, strict=True))}

# No short positions, and fully invested.
FORMULA, RULES = "fund ~ . + 0", ["* >= 0", "sum(*) == 1"]
fit = perpend.fit(FORMULA, returns, constraints=RULES)
print(fit.summary())

# Which holdings are real? Those that are in nearly every resample.
stability = fit.bootstrap(returns)
print(stability)

# What would a cap on every holding cost?
caps = perpend.sweep(FORMULA, returns, "* <= ?", np.linspace(0.17, 0.5, 34), constraints=RULES)
caps.plot().save("caps.svg")

# Has the mix drifted?
perpend.rolling(assets, fund, window=120, lower=0, sum_to=1).plot(list(TRUTH)).save("drift.svg")
