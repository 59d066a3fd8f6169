# Solves the problem in a folder once for each line of input, and prints the seconds. See glmnet.py.
suppressMessages(library(glmnet))
task <- commandArgs(trailingOnly = TRUE)[1]
setwd(commandArgs(trailingOnly = TRUE)[2])
read <- function(name) if (file.exists(name)) readBin(name, "double", file.size(name) / 8)

shape <- read("shape")
x <- if (file.exists("starts")) {
  sparseMatrix(i = read("indices"), p = read("starts"), x = read("values"), dims = shape, index1 = FALSE)
} else {
  matrix(read("values"), shape[1], shape[2])
}
y <- read("y")
alphas <- read("alphas")
l1_ratio <- read("l1_ratio")
bounds <- read("bounds")
folds <- read("folds") + 1
weights <- read("weights")
control <- if (file.exists("tolerance")) list(thresh = read("tolerance"), maxit = 1e9) else list()

# y has standard deviation 1, so glmnet's own scaling of y leaves the elastic net's objective as it is.
call <- function(solver, ...) {
  solver(x, y, weights = weights, lambda = alphas, alpha = l1_ratio, standardize = FALSE,
         lower.limits = bounds[1], upper.limits = bounds[2], control = control, ...)
}

input <- file("stdin", "r")
cat("ready\n")
while (length(readLines(input, 1)) > 0) {
  start <- Sys.time()
  fit <- if (task == "cv") call(cv.glmnet, foldid = folds) else call(glmnet)
  end <- Sys.time()
  cat(sprintf("%.7f\n", as.numeric(end - start, units = "secs")))
}

kept <- if (task == "cv") fit$index["min", 1] else seq_along(fit$lambda)
if (task == "cv") fit <- fit$glmnet.fit
writeBin(fit$lambda[kept], "lambda")
writeBin(as.vector(fit$beta[, kept]), "beta")
writeBin(as.vector(fit$a0[kept]), "a0")
