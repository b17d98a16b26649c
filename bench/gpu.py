"""Compares the CUDA back end with PyTorch: bench/gpu.py [JOB...]. Start it with scripts/test-gpu.

Both sides get x and y as tensors on the GPU. oddsfit runs through its estimator at its defaults,
and PyTorch stops at its first exact iteration.
"""

import contextlib
import sys
import time
import warnings
from functools import partial

import numpy as np
import torch

import binding
import oddsfit
from harness import PENALISED_TOLERANCE, TOLERANCE, format_row

DEVICE_CUDA = 1  # ODDSFIT_CUDA
LBFGS_TIMEOUT_SECONDS = 12


def measure_best_time(run, repeat_count=5):
    """Returns the shortest time after one warm-up call, and the last result."""
    times = []
    for _ in range(repeat_count + 1):
        torch.cuda.synchronize()
        start = time.perf_counter()
        result = run()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times[1:]), result


def draw_normals(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, device="cuda")


def simulate_binary(row_count, column_count):
    x = draw_normals(row_count, column_count)
    eta = x @ draw_normals(column_count) * 1.5 / column_count**0.5 - 0.5
    return x, torch.bernoulli(torch.sigmoid(eta))


def simulate_classes(row_count, column_count, class_count, *, is_embedding):
    """A Gaussian mixture. Embeddings have eigenvalues 1 / j, a common mean and unit length."""
    draw = partial(draw_normals, dtype=torch.float32)
    y = torch.randint(class_count, (row_count,), device="cuda")
    centres = draw(class_count, column_count) * 3 / column_count**0.5
    x = draw(row_count, column_count) + centres[y]
    if is_embedding:
        spectrum = torch.arange(1, column_count + 1, device="cuda") ** -0.5
        x = (x * spectrum) @ torch.linalg.qr(draw(column_count, column_count))[0]
        x += draw(column_count) * x.std() / 2
        x /= x.norm(dim=1, keepdim=True)
    return x, y


def compute_gram(x, weights, batch_count):
    """Computes x' diag(weights) x. Batching the rows occupies the GPU if x has few columns."""
    batches = x.view(batch_count, -1, x.shape[1])
    return (batches.mT @ (batches * weights.view(batch_count, -1, 1))).sum(0)


def fit_newton(x, y, step_count, batch_count):
    """Returns the estimate and its standard errors, with the intercept first."""
    theta = x.new_zeros(x.shape[1] + 1)
    theta[0] = torch.logit(y.mean())
    hessian = x.new_zeros(len(theta), len(theta))
    for step in range(step_count):
        mu = torch.sigmoid(x @ theta[1:] + theta[0] if step else theta[0].expand(len(y)))
        vectors = torch.stack([y - mu, mu * (1 - mu)])
        sums = torch.column_stack([vectors.sum(1), vectors @ x])
        hessian[:, 0], hessian[1:, 1:] = sums[1], compute_gram(x, vectors[1], batch_count)
        factor = torch.linalg.cholesky_ex(hessian)[0]
        theta += torch.cholesky_solve(sums[0, :, None], factor)[:, 0]
    return theta.cpu().numpy(), torch.cholesky_inverse(factor).diagonal().sqrt().cpu().numpy()


def fit_with_std_errors(x, y):
    return oddsfit.LogisticRegression(C=np.inf, inference=True, device="cuda").fit(x, y).result_


def compare_newton(row_count, column_count):
    x, y = simulate_binary(row_count, column_count)
    title = f"{row_count:,} x {column_count:,}"
    batch_count = min(
        (1, 10, 125, 1000),
        key=lambda count: measure_best_time(partial(compute_gram, x, y, count), 1)[0],
    )
    optimum, std_errors = fit_newton(x, y, 8, batch_count)

    def measure_error(estimate):
        return np.max(np.abs(estimate - optimum) / std_errors)

    step_count = 3
    while measure_error(fit_newton(x, y, step_count, batch_count)[0]) > TOLERANCE:
        step_count += 1
    baseline_seconds, (estimate, _) = measure_best_time(
        partial(fit_newton, x, y, step_count, batch_count), 3
    )
    seconds, result = measure_best_time(partial(fit_with_std_errors, x, y))
    error = max(
        measure_error(result.coefficients), np.abs(result.std_errors / std_errors - 1).max()
    )
    baseline_name = f"Newton, {step_count} steps in {batch_count} batches"
    print(
        format_row(
            title, "5x", seconds, error, baseline_name, baseline_seconds, measure_error(estimate)
        )
    )

    host_x, host_y = np.empty(x.shape), y.cpu().numpy()
    torch.from_numpy(host_x).copy_(x)
    pinned = torch.empty(row_count // 8, column_count, dtype=x.dtype, pin_memory=True)
    target = x[: len(pinned)]
    upload_seconds = 8 * measure_best_time(partial(target.copy_, pinned, non_blocking=True), 2)[0]
    seconds = measure_best_time(partial(fit_with_std_errors, host_x, host_y), 2)[0]
    print(
        f"| {title} from host memory | {seconds:.3f} s | {seconds / upload_seconds:.2f} pinned "
        f"uploads of {upload_seconds:.3f} s | target 1.5 |"
    )


def measure_gradient_time(x, y):
    """Returns the seconds per step, from gradient descent with 2 and with 32 fixed steps."""
    matrix = binding.Matrix(x.data_ptr(), x.dtype == torch.float32, *x.shape, *x.stride())
    options = {"solver": 1, "learning_rate": 1e-3, "lambda_": 1e-9, "accept_unconverged": True}
    fit = partial(binding.fit, matrix, y.cpu().numpy(), device=DEVICE_CUDA, **options)
    times = [measure_best_time(partial(fit, max_iterations=count), 2)[0] for count in (2, 32)]
    return (times[1] - times[0]) / 30


def compare_gradients():
    for row_count, column_count in [(20_000_000, 100), (2_000_000, 1000), (50_000_000, 16)]:
        x, y = simulate_binary(row_count, column_count)
        bandwidth = x.nbytes / measure_best_time(x.sum)[0]
        for layout, convert in [
            ("row-major", lambda x: x),
            ("column-major", lambda x: x.T.contiguous().T),
            ("row-major float32", torch.Tensor.float),
        ]:
            values = convert(x)
            seconds = measure_gradient_time(values, y)
            print(
                f"| gradient, {row_count:,} x {column_count:,}, {layout} | {1e3 * seconds:.2f} ms "
                f"| {values.nbytes / seconds / bandwidth:.0%} of {bandwidth / 1e9:.0f} GB/s "
                "| target 75% |"
            )


def compute_objective(x, y, slopes, intercepts):
    """The objective at C = 1. Each term has the precision of x, and the sum is in float64."""
    losses = torch.nn.functional.cross_entropy(
        torch.addmm(intercepts, x, slopes.T), y, reduction="none"
    )
    return losses.sum(dtype=torch.float64) + slopes.square().sum(dtype=torch.float64) / 2


def fit_lbfgs(x, y, class_count, target):
    """Returns the seconds, evaluations and point at which the objective first reaches `target`."""
    point = [x.new_zeros(class_count, x.shape[1]), x.new_zeros(class_count)]
    optimiser = torch.optim.LBFGS(
        [part.requires_grad_() for part in point],
        max_iter=10_000,
        tolerance_grad=0,
        tolerance_change=0,
        history_size=20,
        line_search_fn="strong_wolfe",
    )
    evaluation_count, start = 0, time.perf_counter()

    def evaluate_objective():
        nonlocal evaluation_count
        evaluation_count += 1
        optimiser.zero_grad()
        objective = compute_objective(x, y, *point)
        if objective.item() <= target or time.perf_counter() - start > LBFGS_TIMEOUT_SECONDS:
            raise StopIteration
        objective.backward()
        return objective

    with contextlib.suppress(StopIteration):
        optimiser.step(evaluate_objective)
    return time.perf_counter() - start, evaluation_count, [part.detach() for part in point]


def compare_lbfgs(is_embedding):
    x, y = simulate_classes(1_000_000, 768, 100, is_embedding=is_embedding)
    title = f"1M x 768 float32, 100 classes, {'embeddings' if is_embedding else 'independent'}"

    def measure_objective(*point):
        return compute_objective(x.double(), y, *(x.new_tensor(p).double() for p in point)).item()

    seconds, model = measure_best_time(
        partial(oddsfit.LogisticRegression(device="cuda").fit, x, y), 2
    )
    objective = measure_objective(model.coef_, model.intercept_)
    refined = oddsfit.LogisticRegression(device="cuda", tol=1e-9, max_iter=1, warm_start=True)
    refined.coef_, refined.intercept_ = model.coef_, model.intercept_
    with warnings.catch_warnings(action="ignore"):
        refined.fit(x, y)
    optimum = min(objective, measure_objective(refined.coef_, refined.intercept_))
    fit_lbfgs(x, y, 100, 0.9 * len(y) * np.log(100))  # warm-up
    for precision, name in [("highest", "float32"), ("high", "TF32")]:
        torch.set_float32_matmul_precision(precision)
        baseline_seconds, count, point = fit_lbfgs(x, y, 100, optimum * (1 + PENALISED_TOLERANCE))
        error = measure_objective(*(part.cpu().numpy() for part in point)) / optimum - 1
        baseline_name = f"L-BFGS in {name}, {count} evaluations"
        print(
            format_row(
                title,
                "5x",
                seconds,
                objective / optimum - 1,
                baseline_name,
                baseline_seconds,
                error,
            )
        )
    torch.set_float32_matmul_precision("highest")


JOBS = {
    "tall": partial(compare_newton, 20_000_000, 100),
    "wide": partial(compare_newton, 2_000_000, 1000),
    "gradient": compare_gradients,
    "embeddings": partial(compare_lbfgs, True),
    "independent": partial(compare_lbfgs, False),
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(JOBS):
        sys.exit(f"there is no job {', '.join(unknown)}; choose from {', '.join(JOBS)}")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    for name in sys.argv[1:] or JOBS:
        torch.manual_seed(0)
        JOBS[name]()
        torch.cuda.empty_cache()
