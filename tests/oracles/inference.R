# Writes inference.json, from the project's root: Rscript tests/oracles/inference.R
library(splines); library(car); library(emmeans); library(marginaleffects); library(sandwich)
penguins <- na.omit(read.csv("examples/penguins.csv"))
fit_glm <- function(formula) {
  model <- glm(formula, binomial, penguins, control = list(epsilon = 1e-14))
  glm(formula, binomial, penguins, start = coef(model))
}
model <- fit_glm(factor(sex) ~ species * bill_depth_mm + ns(body_mass_g, 3) + poly(flipper_length_mm, 2) + log(bill_length_mm))
covariance <- vcovHC(model, "HC1")
get_estimates <- function(x) unname(cbind(x$estimate, if ("SE" %in% names(x)) x$SE else x$std.error))
contrast_at <- function(by, ...) get_estimates(summary(contrast(emmeans(model, by, at = list(...), vcov. = covariance), "trt.vs.ctrl")))
options(marginaleffects_numDeriv = list(method = "Richardson"))
compare_risks <- function(comparison) get_estimates(avg_comparisons(model, variables = list(body_mass_g = c(3500, 4500)), comparison = comparison, vcov = covariance))
new <- data.frame(species = "Gentoo", bill_depth_mm = 15, body_mass_g = c(2000, 4321, 7000), flipper_length_mm = 210, bill_length_mm = 45)
link <- predict(model, new, se.fit = TRUE)
deciles <- cut(fitted(model), quantile(fitted(model), 0:10 / 10), include.lowest = TRUE)
observed <- xtabs(cbind(model$y, 1 - model$y) ~ deciles); expected <- xtabs(cbind(fitted(model), 1 - fitted(model)) ~ deciles)
tied <- c(rep(0, 40), 1:60)
out <- list(
  coefficients = unname(coef(model)),
  wald = head(Anova(model, test = "Wald", vcov. = covariance)$Chisq, 6),
  nonlinearity = deviance(fit_glm(update(formula(model), . ~ . - ns(body_mass_g, 3) + body_mass_g))) - deviance(model),
  nonlinearity_wald = linearHypothesis(model, "poly(flipper_length_mm, 2)2", vcov. = covariance)$Chisq[2],
  contrasts = rbind(contrast_at(~ bill_depth_mm | species, bill_depth_mm = c(10, 12)), contrast_at(~body_mass_g, body_mass_g = c(3500, 4000, 6500)),
                    contrast_at(~ species | bill_depth_mm, bill_depth_mm = c(15, 18)), contrast_at(~bill_length_mm, bill_length_mm = c(1, 2))),
  margins = get_estimates(avg_slopes(model, variables = c("bill_depth_mm", "bill_length_mm", "body_mass_g", "flipper_length_mm", "species"), vcov = covariance)),
  risks = get_estimates(avg_predictions(model, variables = list(body_mass_g = c(3500, 4500)), type = "response", vcov = covariance)),
  difference = compare_risks("differenceavg"), log_ratio = compare_risks("lnratioavg"),
  intervals = unname(cbind(link$fit, link$fit + outer(link$se.fit, qnorm(c(0.05, 0.95))))),
  vif = unname(vif(model)[, 1]), hosmer_lemeshow = sum((observed - expected)^2 / expected),
  rows = unname(cbind(fitted(model), residuals(model), residuals(model, "pearson"), hatvalues(model), cooks.distance(model))[seq(1, 333, 40), ]),
  tied_spline = unname(predict(suppressWarnings(ns(tied, 6)), c(-3, 0.5, 1.3125, 20, 60, 70))[, ]))
format_values <- function(x) paste0("[", paste(sprintf("%.12g", x), collapse = ", "), "]")
format_item <- function(x) if (is.matrix(x)) paste0("[", paste(apply(x, 1, format_values), collapse = ",\n  "), "]") else format_values(x)
cat("{\n", paste0('"', names(out), '": ', sapply(out, format_item), collapse = ",\n"), "\n}\n", sep = "", file = "tests/oracles/inference.json")
