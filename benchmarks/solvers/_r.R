# The far end of _r.py.
task <- commandArgs(trailingOnly = TRUE)[1]
setwd(commandArgs(trailingOnly = TRUE)[2])
read <- function(name) if (file.exists(name)) readBin(name, "double", file.size(name) / 8)

# Solves once for each line of input, and prints the seconds. Returns the last fit.
serve <- function(solve) {
  input <- file("stdin", "r")
  cat("ready\n")
  while (length(readLines(input, 1)) > 0) {
    start <- Sys.time()
    fit <- solve()
    end <- Sys.time()
    cat(sprintf("%.7f\n", as.numeric(end - start, units = "secs")))
  }
  fit
}
