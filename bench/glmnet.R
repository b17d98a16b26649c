# Times glmnet's lasso path at its defaults:
#     Rscript glmnet.R DIRECTORY ROW_COUNT FOLD_COUNT CORE_COUNT
# Reads the files x and y in DIRECTORY. Writes to the file path: the seconds, the selected lambda (0
# without folds), and then each lambda with its intercept and slopes. All files hold raw doubles.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
setwd(arguments[1])
row_count <- as.integer(arguments[2])
fold_count <- as.integer(arguments[3])
core_count <- as.integer(arguments[4])
read_doubles <- function(name) readBin(name, "double", file.size(name) / 8)
x <- matrix(read_doubles("x"), row_count)
y <- read_doubles("y")

if (core_count > 1) doMC::registerDoMC(core_count)
invisible(glmnet(x[1:100, 1:2], y[1:100], "binomial")) # the first call loads code
set.seed(0)
seconds <- system.time(
  fit <- if (fold_count) {
    cv.glmnet(x, y, family = "binomial", nfolds = fold_count, parallel = core_count > 1)
  } else {
    glmnet(x, y, "binomial")
  }
)[["elapsed"]]
path <- if (fold_count) fit$glmnet.fit else fit
selected_lambda <- if (fold_count) fit$lambda.min else 0
writeBin(c(seconds, selected_lambda, rbind(path$lambda, as.matrix(coef(path)))), "path")
