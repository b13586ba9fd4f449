"""A line with a bounded slope and a non-negative intercept. It writes contour.svg."""

import numpy as np

import perpend

rng = np.random.default_rng(0)
x = rng.uniform(-1, 3, 40)
points = {"x": x, "y": 2.5 * x - 0.3 + rng.normal(0, 1.5, 40)}

# The slope is the coefficient of x. Small steps on the raw columns make the path easy to follow.
fit = perpend.fit(
    "y ~ x",
    points,
    constraints=["0 <= x <= 2", "Intercept >= 0"],
    method=perpend.GradientDescent(learning_rate=0.05, scale=False),
    keep_coef=True,
)
fit.plot("contour", pair=("Intercept", "x")).save("contour.svg")
print(fit.summary())
