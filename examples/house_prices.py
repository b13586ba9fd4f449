"""House prices from start to finish. It writes plots and a report to the current folder."""

from pathlib import Path

import perpend

FORMULA, HOUSES = "price ~ .", Path(__file__).with_name("houses.csv")

# The same share and seed hold out the same rows in every step.
SPLIT = {"test_size": 0.2, "seed": 1}

# 1. Find a learning rate that is fast, and safe from divergence.
sweep = perpend.find_learning_rate(FORMULA, HOUSES)
sweep.plot().save("rates.svg")
rate = sweep.learning_rate
print(f"Learning rate {rate:.3g}; rates above {sweep.stable_rate:.3g} diverge\n")

# 2. Compare four methods. Those that take small batches choose their own, smaller rates.
methods = {
    "batch": perpend.GradientDescent(learning_rate=rate),
    "stochastic": perpend.GradientDescent(batch_size=1),
    "mini-batch": perpend.GradientDescent(batch_size=32, momentum=0.9),
    "exact": "direct",
}
results = perpend.compare(FORMULA, HOUSES, methods=methods, **SPLIT)
results.plot("loss").save("methods.svg")
results.plot("predicted", HOUSES).save("predictions.svg")
print(results)

# 3. Stop a slow descent once the loss on validation rows has ceased to fall.
slow = perpend.GradientDescent(learning_rate=rate / 10)
early = perpend.fit(
    FORMULA, HOUSES, method=slow, validation_size=0.2, patience=5, min_gain=0.01, **SPLIT
)
early.plot("loss").save("early-stopping.svg")
print(f"Stopped after {early.iterations} epochs, with a test RMSE of {early.test.rmse:.3f}\n")

# 4. Fit exactly, with the signs that common sense expects, and see whether the model holds.
signs = ["area >= 0", "bedrooms >= 0", "green >= 0", "age <= 0", "distance <= 0"]
fit = perpend.fit(FORMULA, HOUSES, constraints=signs, **SPLIT)
diagnosis = fit.diagnose(HOUSES)
fit.report("houses.html", HOUSES, bootstrap=1000)
print(diagnosis)
