# Writes the AUC and DeLong's interval by pROC: Rscript tests/oracles/auc.R > tests/oracles/auc.json
suppressMessages(library(pROC))
penguins <- na.omit(read.csv("examples/penguins.csv"))
format_interval <- function(column, level) {
    curve <- roc(penguins$sex, penguins[[column]], levels = c("female", "male"), direction = "<")
    sprintf(' "%s": {"level": %s, "limits": [%s]}', column, level,
            paste(sprintf("%.17g", ci.auc(curve, conf.level = level, method = "delong")), collapse = ", "))
}
cat("{\n", format_interval("body_mass_g", 0.95), ",\n", format_interval("bill_length_mm", 0.9), ",\n", format_interval("year", 0.99), "\n}\n", sep = "")
