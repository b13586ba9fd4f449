"""The layer and the loss against finite differences, and optimisers against exact fits."""

import numpy as np
import pytest

import perpend
import test_docs
from support import assert_close, regression

torch = pytest.importorskip("torch", reason="PyTorch is missing; run scripts/test-adapters")


def tensors(**arrays):
    return {name: torch.tensor(np.float64(it), requires_grad=True) for name, it in arrays.items()}


def problem(seed, batch=(), rows=12, columns=5):
    rng = np.random.default_rng(seed)
    X = rng.normal(0.3, 1, (*batch, rows, columns))
    y = X @ np.linspace(-1, 1, columns) + rng.normal(0.5, 0.5, (*batch, rows))
    return {"X": X, "y": y, "weights": rng.uniform(0.5, 2, (*batch, rows))}


def check_gradients(arrays, **constants):
    inputs = tensors(**arrays)

    def solve(*values):
        return perpend.torch.solve(**dict(zip(inputs, values, strict=True)), **constants)

    assert torch.autograd.gradcheck(solve, tuple(inputs.values()), atol=1e-7, rtol=1e-5)


ROWS = np.random.default_rng(0).normal(size=(4, 5))
LIMITS = {
    "plain": {},
    "bounds": {"lower": -0.3, "upper": np.linspace(0.2, 0.6, 5)},
    "simplex": {"lower": np.zeros(5), "sum_to": 1.0},
    "linear": {"A_eq": ROWS[:1], "b_eq": [0.5], "A_ub": ROWS[1:], "b_ub": [-1.5, -2, 9]},
    "lone term": {"A_ub": [0, 0, 0, 0, 2], "b_ub": 0.2},
    "penalties": {"l1": 0.2, "l2": 0.3},
    "all": {"l1": 0.1, "l2": 0.1, "lower": -0.4, "sum_to": 0.2, "A_ub": ROWS[:1], "b_ub": [-0.4]},
}


@pytest.mark.parametrize("limits", LIMITS.values(), ids=LIMITS)
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_gradients_of_every_input(limits, intercept, batch):
    check_gradients(problem(1, batch) | limits, intercept=intercept)


@pytest.mark.parametrize("limits", [{"lower": 5.0}, {"lower": 0.0, "upper": 0.2, "sum_to": 1.0}])
def test_a_solution_with_no_free_coefficient(limits):
    check_gradients(problem(1), **limits)


def test_gradients_of_limits_that_differ_between_problems():
    each = {name: np.array([it, 1.1 * np.array(it)]) for name, it in LIMITS["all"].items()}
    check_gradients(problem(2, (2,)) | each | {"lower": np.full((2, 5), -0.4)})


@pytest.mark.parametrize(
    "constants",
    [
        {"constraints": perpend.Simplex(2, cap=0.9)},
        {"constraints": [perpend.Monotone(increasing=False, on=[1, 2, 3]), "x0 + x4 >= 1"]},
        {"constraints": ["Intercept >= 2", "x0 + x1 == 1", "2*x0 + 2*x1 == 2"], "intercept": True},
        {"standardize": True, "penalty_weights": [0, 1, 2, 1, 1], "intercept": True},
        {"standardize": True},
    ],
)
def test_gradients_under_constant_options(constants):
    check_gradients(problem(3) | {"l1": 0.05, "l2": 0.2}, **constants)


def test_gradients_of_wide_problems_and_several_targets():
    check_gradients(problem(4, rows=4, columns=7) | {"l1": 0.05})
    for batch in [(), (2,)]:
        arrays = problem(5, batch)
        arrays["y"] = np.stack([arrays["y"], arrays["y"] ** 2, -arrays["y"]], -1)
        check_gradients(arrays, lower=0, intercept=True)
        coef, intercept = perpend.torch.solve(**tensors(**arrays), intercept=True)
        assert (coef.shape, intercept.shape) == ((*batch, 5, 3), (*batch, 3))


def test_a_large_stack_has_the_gradients_of_the_closed_form():
    inputs = tensors(**problem(6, (300,), 40, 8), l2=0.1)
    X, y, weights, l2 = inputs.values()
    shares = (weights / weights.sum(-1, keepdim=True))[..., None]
    closed = torch.linalg.solve(
        X.mT @ (shares * X) + l2 * torch.eye(8).double(), (shares * X).mT @ y[..., None]
    )
    ours = perpend.torch.solve(**inputs, threads=2)
    found, expected = (
        torch.autograd.grad(it.sin().sum(), inputs.values()) for it in (ours, closed)
    )
    for a, b in zip(found, expected, strict=True):
        assert_close(a.numpy(), b.numpy())


def test_gradients_on_badly_conditioned_columns():
    X = np.vander(np.linspace(1, 2, 40), 6)
    y = torch.ones(40, dtype=torch.float64, requires_grad=True)
    perpend.torch.solve(torch.tensor(X), y)[0].backward()
    assert_close(y.grad.numpy(), np.linalg.pinv(X)[0], 1e-7)


@pytest.mark.parametrize(
    "constraint",
    [perpend.L1Ball(), perpend.L2Ball(), perpend.Psd(on=range(4)), perpend.Soft("x0 >= 0", 1), abs],
)
def test_other_sets_are_refused(constraint):
    with pytest.raises(ValueError, match="gradients need hard linear constraints"):
        perpend.torch.solve(**tensors(**problem(7)), constraints=[constraint])


def test_no_gradient_is_silently_wrong():
    X, y, _ = tensors(**problem(8)).values()
    with pytest.raises(ValueError, match="add a small l2"):
        perpend.torch.solve(X[:, [0, 0, 1]], y).sum().backward()
    with pytest.raises(ValueError, match="no gradients for penalty_weights"):
        perpend.torch.solve(X, y, penalty_weights=X[0].abs())
    rows = X.clone()
    coef = perpend.torch.solve(rows, y)
    rows += 1
    with pytest.raises(RuntimeError, match="inplace"):
        coef.sum().backward()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_results_keep_the_dtype(dtype):
    X, y, _ = (torch.tensor(it).to(dtype).requires_grad_() for it in problem(9, (3,)).values())
    coef = perpend.torch.solve(X, y, lower=0, sum_to=1)
    loss = perpend.torch.least_squares_loss(coef[0], X[1], y[1])
    loss.backward()
    assert coef.dtype == loss.dtype == X.grad.dtype == dtype
    exact = perpend.solve(X.detach().double(), y.detach().double(), lower=0, sum_to=1).coef
    torch.testing.assert_close(coef, torch.tensor(exact).to(dtype))


def test_cpu_tensors_are_not_copied():
    from perpend.torch._tensors import as_array

    X = torch.ones(3, 4, 5, requires_grad=True).mT
    assert as_array(X).ctypes.data == X.data_ptr()


def test_the_layer_learns_its_penalty():
    X, y, _ = (torch.tensor(it) for it in problem(10, (4,)).values())
    wanted = perpend.torch.solve(X, y, l2=0.7, lower=-0.5)
    l2 = torch.nn.Parameter(torch.tensor(0.1, dtype=torch.float64))
    layer = perpend.torch.LeastSquares(l2=l2, lower=torch.tensor(-0.5))
    assert list(layer.state_dict()) == ["l2", "lower"]
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.5)
    for _ in range(200):
        optimizer.zero_grad()
        (layer(X, y) - wanted).square().sum().backward()
        optimizer.step()
    assert l2.item() == pytest.approx(0.7)


def test_the_loss_and_its_gradients():
    inputs = tensors(coef=np.arange(5), intercept=0.5, **problem(11))

    def loss(coef, intercept, X, y, weights):
        return 3 * perpend.torch.least_squares_loss(
            coef, X, y, intercept=intercept, weights=weights
        )

    coef, intercept, X, y, weights = values = tuple(inputs.values())
    naive = 3 * (weights * (X @ coef + intercept - y) ** 2).sum() / (2 * weights.sum())
    torch.testing.assert_close(loss(*values), naive)
    assert torch.autograd.gradcheck(loss, values)
    with pytest.raises(ValueError, match="X has inf at row 0"):
        loss(coef, intercept, X * torch.inf * X, y, weights)


@pytest.mark.parametrize(
    ("make", "onto"),
    [
        (lambda it: torch.optim.SGD(it, lr=0.1, momentum=0.5), perpend.Simplex()),
        (lambda it: torch.optim.SGD(it, lr=0.1), perpend.L2Ball(0.5)),
        (lambda it: torch.optim.Adam(it, lr=0.05, amsgrad=True), perpend.Box(0, 0.5)),
    ],
)
def test_a_projected_optimiser_reaches_the_optimum(make, onto):
    X, y, _ = problem(12, rows=50).values()
    coef, intercept = tensors(coef=np.ones(5), intercept=0).values()
    optimizer = perpend.torch.projected(make([coef, intercept]), onto, coef)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9999)
    for _ in range(500):
        optimizer.zero_grad()
        perpend.torch.least_squares_loss(coef, X, y, intercept=intercept).backward()
        optimizer.step()
        schedule.step()
    exact = perpend.solve(X, y, intercept=True, constraints=onto)
    assert_close(coef.detach().numpy(), exact.coef, 1e-7)


def test_wrong_projections_are_refused():
    coef = torch.tensor(regression(0, 5, 5)[1], requires_grad=True)
    with pytest.raises(ValueError, match="wrong point"):
        perpend.torch.projected(torch.optim.Adam([coef]), perpend.Simplex())
    with pytest.raises(ValueError, match="LBFGS"):
        perpend.torch.projected(torch.optim.LBFGS([coef]), perpend.Box(0))
    with pytest.raises(ValueError, match="two sets"):
        perpend.torch.projected(
            perpend.torch.projected(torch.optim.SGD([coef]), perpend.Box(0)), perpend.L2Ball()
        )


def test_the_manual(tmp_path, monkeypatch):
    test_docs.test_examples_run("pytorch.md", tmp_path, monkeypatch)
