"""Spectral unmixing, on made-up spectra. It writes components.svg."""

import numpy as np

import perpend

rng = np.random.default_rng(0)
bands = np.linspace(0, 1, 200)[:, None]
materials = np.exp(-(((bands - [0.2, 0.5, 0.75]) / [0.08, 0.15, 0.1]) ** 2))
shares = rng.dirichlet([0.5] * 3, size=5000).T
pixels = materials @ shares + rng.normal(0, 0.01, (200, 5000))

# With the materials known, each pixel is a target whose shares are non-negative and sum to 1.
fit = perpend.solve(materials, pixels, lower=0, sum_to=1)
print(f"{fit.status}: the shares are off by {np.abs(fit.coef - shares).mean():.4f} on average")

# One pixel on its own has intervals.
pixel = perpend.solve(materials, pixels[:, 0], lower=0, sum_to=1)
print(pixel.summary())

# With the materials unknown, a non-negative factorisation finds their spectra.
found = perpend.nmf(pixels.T.clip(0), rank=3)
found.plot().save("components.svg")
likeness = np.corrcoef(materials.T, found.H)[:3, 3:].max(axis=1)
print("Correlation of each material with its component:", likeness.round(4))
