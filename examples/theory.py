"""Demonstrates the claims of docs/theory.md on the penguin data. Build with scripts/demo first."""

import csv
import json
import math
import statistics
import subprocess
from pathlib import Path

EXAMPLES_DIRECTORY = Path(__file__).resolve().parent
DATA_PATH = EXAMPLES_DIRECTORY / "penguins.csv"


def fit_model(*options: str) -> tuple[list[float], float, list[float]]:
    """Returns the estimates, the log-likelihood, and J at each iteration."""
    command = [
        str(EXAMPLES_DIRECTORY.parent / "build" / "oddsfit"),
        "fit",
        str(DATA_PATH),
        "sex ~ body_mass_g",
    ]
    process = subprocess.run(
        [*command, "--json", "--trace", *options], capture_output=True, check=True, text=True
    )
    result = json.loads(process.stdout)
    losses = [float(line.split()[-1]) for line in process.stderr.splitlines()]
    return [c["estimate"] for c in result["coefficients"]], result["log_likelihood"], losses


def main() -> None:
    with DATA_PATH.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["sex"] != "NA"]
    mass = [float(row["body_mass_g"]) for row in rows]
    male = [float(row["sex"] == "male") for row in rows]
    (b, w), log_likelihood, newton_losses = fit_model()

    def compute_probability(grams: float) -> float:
        return 1 / (1 + math.exp(-(b + w * grams)))

    def compute_odds(grams: float) -> float:
        return compute_probability(grams) / (1 - compute_probability(grams))

    slope, intercept = statistics.linear_regression(mass, male)
    print("The probability that a penguin is male:")
    print("  grams  linear model  logistic  log odds")
    for grams in range(2000, 7001, 1000):
        print(
            f"  {grams:5}  {intercept + slope * grams:12.3f}"
            f"  {compute_probability(grams):8.3f}  {math.log(compute_odds(grams)):8.3f}"
        )

    print(
        f"\nEach additional kilogram multiplies the odds by exp(1000 w) = {math.exp(1000 * w):.4f}:"
    )
    print(
        f"  {compute_odds(4000) / compute_odds(3000):.4f} from 3 to 4 kg, "
        f"and {compute_odds(6000) / compute_odds(5000):.4f} from 5 to 6 kg"
    )

    likelihoods = [
        compute_probability(x) if y else 1 - compute_probability(x)
        for x, y in zip(mass, male, strict=True)
    ]
    mean_loss = statistics.fmean(-math.log(likelihood) for likelihood in likelihoods)
    print(f"\nMean log loss J:                 {mean_loss:.10f}")
    print(f"Minus the log-likelihood over n: {-log_likelihood / len(rows):.10f}")

    (gd_b, gd_w), _, losses = fit_model("--solver", "gd", "--learning-rate", "2")
    print(
        "\nGradient descent from zero: J =", ", ".join(f"{loss:.4f}" for loss in losses[:6]), "..."
    )
    print(f"  b = {gd_b:.7f}, w = {gd_w:.10f} after {len(losses) - 1} steps")
    print(f"  b = {b:.7f}, w = {w:.10f} after {len(newton_losses) - 1} steps of Newton's method")


if __name__ == "__main__":
    main()
