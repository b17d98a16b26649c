"""The formula interface: oddsfit.fit."""

import os
import warnings
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Unpack

from numpy.typing import ArrayLike

from . import _core
from ._frames import as_table
from ._model import get_summary
from ._options import (
    OPTION_TYPES,
    Contrasts,
    Link,
    MissingTokens,
    Options,
    ReaderKeywords,
    Rules,
    check_reader_keywords,
    make_options,
)
from ._result import Result, describe_separation
from ._warnings import SeparationWarning


class ExternalData(NamedTuple):
    """Data that this process does not read, represented by the function that fits it."""

    fit_model: Callable[[Options], "_core.Model"]


def check_source(formula: object, data: object) -> None:
    if not isinstance(formula, str | None):
        raise TypeError("the formula comes first, as in fit('y ~ a + b', data)")
    if formula is None and not isinstance(data, str | bytes | os.PathLike):
        raise TypeError(
            "without a formula, the data must be the path of a LIBSVM file; give a table a "
            "formula such as 'y ~ .', and a matrix to LogisticRegression or path"
        )


def make_fit_options(arguments: dict[str, Any]) -> Options:
    """Converts the arguments of `fit`. Those that the option table lists are passed on by name."""
    report, reader_keywords = arguments["report"], arguments["reading"]
    if not isinstance(report, bool | str | os.PathLike):
        raise TypeError(f"report must be True, False or the path of an HTML file, not {report!r}")
    check_reader_keywords(reader_keywords)
    keywords = {k: v for k, v in arguments.items() if v is not None and k in OPTION_TYPES}
    for name in ("threads", "learning_rate", "max_iterations"):
        if keywords.get(name) == 0:  # like None, 0 selects the default
            del keywords[name]
    if "event" in keywords:
        keywords["event"] = str(keywords["event"])
    if ("lambdas" in keywords or "n_lambdas" in keywords) and "cv" not in keywords:
        keywords["path"] = keywords.get("path") or True
    return make_options(
        **keywords, **reader_keywords, plots=report is not False, trace=arguments["trace"]
    )


def fit(
    formula: str | None,
    data: Any,
    *,
    event: object = None,
    link: Link = "logit",
    weights: str | None = None,
    na: MissingTokens = None,
    multinomial: bool = False,
    firth: bool = False,
    lambda_: float = 0.0,
    l1_ratio: float = 0.0,
    standardize: bool = True,
    penalty_factors: Rules = None,
    lower: Rules = None,
    upper: Rules = None,
    path: bool = False,
    lambdas: ArrayLike | None = None,
    n_lambdas: int | None = None,
    cv: int | None = None,
    cv_group: str | None = None,
    cv_rule: Literal["min", "1se"] = "min",
    seed: int | None = None,
    cov: Literal["model", "hc0", "hc1", "hc3", "robust"] | None = None,
    cluster: str | None = None,
    sampling_weights: str | None = None,
    ci: Literal["wald", "profile"] | None = None,
    term_tests: bool = False,
    odds_ratio: Contrasts = None,
    combination: Contrasts = None,
    risks: Contrasts = None,
    margins: bool = False,
    crude: bool = False,
    diagnostics: bool = False,
    bootstrap: int | None = None,
    validate: int | None = None,
    event_rate: float | None = None,
    report: bool | str | os.PathLike[str] = False,
    level: float = 0.95,
    solver: Literal["auto", "gd"] = "auto",
    learning_rate: float | None = None,
    max_iterations: int | None = None,
    threads: int | None = None,
    device: Literal["cpu", "cuda"] = "cpu",
    trace: bool = False,
    memory: int | str | None = None,
    **reading: Unpack[ReaderKeywords],
) -> Result:
    """Fits a logistic regression, as the command `oddsfit fit` does.

    Parameters
    ----------
    formula : A formula in R's notation, such as ``"low ~ age + factor(race)"``, or None for a
        LIBSVM file.
    data : The path of a data file, a dict of columns, a pandas frame, or an object with
        ``__arrow_c_stream__``, such as a polars frame, a pyarrow table or a DuckDB relation.
        Rows with a missing value in a column that the model uses are dropped.
    event : The class to model. By default it is the affirmative class of yes/no, true/false,
        case/control or positive/negative, and otherwise the class that sorts last.
    link : The link function of a binary model. Only the logit link has odds ratios.
    weights : The name of a column of frequency weights. In a fit with standard errors they must be
        integers, unless `cov` is given. For survey weights, use `sampling_weights`.
    na : The values that mark a missing value, such as -99.
    multinomial : Allow a response with more than two classes.
    firth : Use Firth's penalised likelihood, with profile-likelihood intervals and tests.
    lambda_ : The weight of the elastic-net penalty, which is added to the mean log loss. A
        penalised fit has no standard errors.
    l1_ratio : The L1 proportion of the penalty: 0 is ridge regression, and 1 is the lasso.
    standardize : Penalise the coefficients of columns that are scaled to variance 1.
    penalty_factors, lower, upper : Multipliers of lambda, and bounds. Each is a number, or a dict
        from names of terms or coefficients to numbers, in which the key "." sets the default.
    path : Fit a regularisation path, and store the coefficients at each lambda.
    lambdas, n_lambdas : The lambdas of the path, or their number. By default there are 100, from
        the smallest lambda at which all slopes are 0 down to `lambda_`, if that is set. Without
        `cv`, either implies `path`.
    cv : Choose lambda by cross-validation with this number of folds.
    cv_group : The name of a column. Observations with the same value in it stay together in folds
        and bootstrap resamples.
    cv_rule : ``"min"`` chooses the lambda with the minimum held-out loss, and ``"1se"`` the largest
        lambda within one standard error of that minimum.
    seed : The random seed of the folds and the resamples. The default is 0.
    cov : The model-based covariance, or a sandwich estimator; ``"robust"`` is Stata's.
    cluster : The name of a column of cluster identifiers, for cluster-robust standard errors.
    sampling_weights : The name of a column of survey weights. The default `cov` is then HC0.
    ci : Wald or profile-likelihood confidence intervals. The default is Wald, or profile with
        `firth`.
    term_tests : Compute a type II test of each term, and test each spline or polynomial for
        nonlinearity.
    odds_ratio : Contrasts such as ``"smoke"``, ``"age per 10"`` or
        ``"age from 30 to 40, 50 at sex = male"``. Their estimates are the result's `contrasts`.
    combination : Linear combinations of coefficients, such as ``"race[3] - race[2]"``. Their
        estimates are also in `contrasts`.
    risks : Contrasts as for `odds_ratio`, for the result's `risks`, `risk_differences` and
        `risk_ratios`.
    margins : Estimate average marginal effects.
    crude : Estimate each term without adjustment for other columns. `paper_table` shows these too.
    diagnostics : Compute variance inflation factors, the Hosmer-Lemeshow test, and `residuals`.
    bootstrap, validate : The number of bootstrap resamples that correct the `metrics` for optimism,
        and the number of folds that cross-validate them. See the result's `validation`.
    event_rate : The event rate in the population, to which the intercept of a case-control sample
        is corrected.
    report : True computes the plots, which a notebook shows. A path also writes an HTML report.
    level : The confidence level.
    solver : ``"gd"`` is gradient descent, with a line search or a fixed `learning_rate`.
    max_iterations : The iteration limit. The default is 1,000, or 100,000 for gradient descent.
    threads : The number of threads. The default is OpenMP's, which is usually one for each core.
    device : ``"cuda"`` is experimental, and needs a build with CUDA.
    trace : Print the mean log loss of each iteration to stderr.
    memory : The memory budget, in bytes or as a size such as ``"4G"``. Larger data is stored in a
        temporary file. The default is the memory that is available to the process.
    sep, skip, decimal, dates : For a text file, these override the inferred field separator, number
        of lines above the column names, decimal mark, and date order (``"dmy"`` or ``"mdy"``).
    years_from : The earliest year that a two-digit year can denote.
    encoding : The encoding of a file that is not UTF-8, such as ``"windows-1252"``.
    catalog : The SAS catalog that holds the file's value labels.
    codes : Read the codes of a Stata, SPSS or SAS file, and not their value labels.

    Raises ValueError for invalid data, an invalid formula, or a fit that does not converge. Warns
    with `SeparationWarning` if the likelihood has no maximum.
    """
    check_source(formula, data)
    options = make_fit_options(locals())
    if isinstance(data, ExternalData):
        table, model = None, data.fit_model(options)
    else:
        table = as_table(data, lambda names: _core.find_used_columns(formula or "", names, options))
        model = _core.fit_table(table, formula, options)
    if get_summary(model).separated:
        firth_or = "" if multinomial or link.lower() != "logit" else "firth=True or "
        hint = f"Use {firth_or}a penalty (lambda_), or merge the levels responsible."
        depth = 3 if table is None else 2
        warnings.warn(f"{describe_separation(model)} {hint}", SeparationWarning, stacklevel=depth)
    result = Result(model, data_path=os.path.realpath(table) if isinstance(table, bytes) else None)
    if not isinstance(report, bool):
        result.save_report(report)
    return result
