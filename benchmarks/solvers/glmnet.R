suppressMessages(library(glmnet))
source("_r.R")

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
folds <- read("folds")
weights <- read("weights")
control <- if (file.exists("tolerance")) list(thresh = read("tolerance"), maxit = 1e9) else list()

# With given alphas, y has standard deviation 1, so glmnet's own scaling of y leaves the objective as it is.
call <- function(solver, ...) {
  solver(x, y, weights = weights, lambda = alphas, alpha = l1_ratio, standardize = task == "default_cv",
         lower.limits = bounds[1], upper.limits = bounds[2], control = control, ...)
}

fit <- serve(function() if (is.null(folds)) call(glmnet) else call(cv.glmnet, foldid = folds + 1))

if (task == "default_cv") {
  writeBin(min(fit$cvm), "error")
  quit()
}
kept <- if (task == "cv") fit$index["min", 1] else seq_along(fit$lambda)
if (task == "cv") fit <- fit$glmnet.fit
writeBin(fit$lambda[kept], "lambda")
writeBin(as.vector(fit$beta[, kept]), "beta")
writeBin(as.vector(fit$a0[kept]), "a0")
