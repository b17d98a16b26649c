# Writes links.json: simulated data, and its fits by glm and sandwich with each link.
# Run it from the project's root: Rscript tests/oracles/links.R
library(sandwich)
set.seed(1)
row_count <- 150
data <- data.frame(x = round(rnorm(row_count), 2), z = round(runif(row_count, 20, 70)),
                   g = sample(c("a", "b", "c"), row_count, TRUE), id = sample(25, row_count, TRUE),
                   w = sample(4, row_count, TRUE), o = round(rnorm(row_count, sd = 0.4), 2))
probability <- with(data, pnorm(0.7 * x - 0.02 * z + 0.5 * (g == "b") + 0.5 + o))
trials <- sample(12, row_count, TRUE)
data$y <- rbinom(row_count, 1, probability)
data$s <- rbinom(row_count, trials, probability)
data$f <- trials - data$s

cases <- list(
  plain = list(formula = "y ~ x + z + g", is_weighted = FALSE),
  weights = list(formula = "y ~ x + z + g", is_weighted = TRUE),
  offset = list(formula = "y ~ x + g + offset(o)", is_weighted = FALSE),
  counts = list(formula = "cbind(s, f) ~ x + z + g", is_weighted = FALSE),
  all = list(formula = "cbind(s, f) ~ x + g + offset(o)", is_weighted = TRUE),
  no_intercept = list(formula = "y ~ 0 + x + z", is_weighted = FALSE),
  no_intercept_offset = list(formula = "y ~ 0 + x + z + offset(o)", is_weighted = FALSE))
control <- list(epsilon = 1e-14, maxit = 200)

# glm stops on the deviance, which leaves errors near 1e-7 in the coefficients, so it is restarted.
fit_glm <- function(formula, link, data) {
  start <- NULL
  for (restart in 1:10) {
    model <- glm(formula, binomial(link), data, weights = case_weights, start = start, control = control)
    start <- coef(model)
  }
  model
}

# confint interpolates the profile, so each endpoint is found by root-finding instead.
find_profile_interval <- function(model, j) {
  x <- model.matrix(model)
  offset <- if (is.null(model$offset)) 0 else model$offset
  excess <- function(value) {
    glm.fit(x[, -j, drop = FALSE], model$y, model$prior.weights, offset = offset + value * x[, j],
            family = model$family, control = control)$deviance - deviance(model) - qchisq(0.95, 1)
  }
  width <- 3 * sqrt(vcov(model)[j, j])
  sapply(c(-1, 1), function(side) uniroot(excess, coef(model)[j] + c(0, side * width), tol = 1e-13)$root)
}

summarise_case <- function(case, link) {
  data$case_weights <- if (case$is_weighted) data$w else 1
  formula <- as.formula(case$formula)
  model <- fit_glm(formula, link, data)
  # sandwich treats weights as sampling weights, so frequency weights are given as repeated rows.
  repeated_rows <- transform(data[rep(seq_len(row_count), data$case_weights), ], case_weights = 1)
  repeated <- fit_glm(formula, link, repeated_rows)
  get_errors <- function(covariance) sqrt(diag(covariance))
  intervals <- sapply(seq_along(coef(model)), find_profile_interval, model = model)
  list(estimate = coef(model), std_error = get_errors(vcov(model)),
       deviance = deviance(model), null_deviance = model$null.deviance, aic = AIC(model),
       hc0 = get_errors(vcovHC(repeated, "HC0")), hc1 = get_errors(vcovHC(repeated, "HC1")),
       hc3 = get_errors(vcovHC(repeated, "HC3")),
       cluster = get_errors(vcovCL(repeated, repeated_rows$id, type = "HC0", cadjust = TRUE)),
       sampling = get_errors(vcovHC(model, "HC0")), ci_low = intervals[1, ], ci_high = intervals[2, ],
       term_tests = drop1(model, test = "LRT")$LRT[-1])
}

format_values <- function(x) {
  paste0("[", paste(if (is.character(x)) sprintf('"%s"', x) else sprintf("%.12g", x), collapse = ", "), "]")
}
format_object <- function(items, format_item) {
  paste0("{\n", paste0('"', names(items), '": ', sapply(items, format_item), collapse = ",\n"), "}")
}
format_link <- function(link) format_object(cases, function(case) {
  sub("{", sprintf('{"formula": "%s", "is_weighted": %s,', case$formula, tolower(case$is_weighted)),
      format_object(summarise_case(case, link), format_values), fixed = TRUE)
})
links <- c(logit = "logit", probit = "probit", cloglog = "cloglog")
cat('{"data": ', format_object(data, format_values), ',\n"fits": ', format_object(links, format_link), "}\n",
    sep = "", file = "tests/oracles/links.json")
