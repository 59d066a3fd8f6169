suppressMessages(library(fixest))
source("_r.R")

y <- read("y")
numbers <- as.data.frame(matrix(read("numbers"), length(y)))
codes <- matrix(as.integer(read("codes")), length(y))
labels <- setNames(lapply(seq_len(ncol(codes)), function(at) factor(codes[, at])), paste0("g", seq_len(ncol(codes))))
table <- cbind(numbers, labels, y = y)
absorbed <- names(labels)[read("absorbed") + 1]
terms <- setdiff(names(table), c(absorbed, "y"))
model <- as.formula(paste("y ~", paste(terms, collapse = "+"), "|", paste(absorbed, collapse = "+")))
clusters <- as.formula(paste("~", names(labels)[read("clusters") + 1]))
setFixest_nthreads(read("threads"))

# Levels seen once stay in, as they do in fastreg, which also spares fixest the search for them.
fit <- serve(function() feols(model, table, cluster = clusters, fixef.rm = "none", notes = FALSE))
writeBin(unname(c(coef(fit)[names(numbers)], se(fit)[names(numbers)])), "figures")
