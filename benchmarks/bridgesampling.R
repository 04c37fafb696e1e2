# Usage: Rscript bridgesampling.R JOB.json. Prints a JSON list of runs.
suppressMessages({ library(bridgesampling); library(jsonlite) })
job <- fromJSON(commandArgs(trailingOnly = TRUE)[1])
source(job$densities)
density <- densities[[job$family]]
runs <- lapply(seq_along(job$traces), function(run) {
  values <- readBin(job$traces[run], "double", job$draws * job$dim)
  draws <- matrix(values, ncol = job$dim, byrow = TRUE, dimnames = list(NULL, paste0("v", 1:job$dim)))
  stopifnot(abs(density(draws[1, ], job$data) - job$first_log_density[run]) < 1e-5)
  chains <- split(seq_len(job$draws), rep(1:4, each = job$draws / 4))
  chains <- coda::mcmc.list(lapply(chains, function(rows) coda::mcmc(draws[rows, , drop = FALSE])))
  bounds <- setNames(rep(Inf, job$dim), colnames(draws))
  set.seed(run)
  calls <- 0
  counted <- function(v, data) { calls <<- calls + 1; density(v, data) }
  seconds <- system.time(fit <- bridge_sampler(
    if (job$dim == 1) draws else chains, counted, data = job$data,
    lb = -bounds, ub = bounds, method = job$method, repetitions = job$repetitions, silent = TRUE
  ))[["user.self"]]
  error <- if (job$repetitions > 1) NULL else if (job$method == "normal") error_measures(fit)$cv else fit$mcse_logml
  list(log_evidence = mean(fit$logml), evaluations = calls, mcse = if (is.null(error)) NA else error, seconds = seconds)
})
peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
cat(toJSON(list(runs = runs, megabytes = as.numeric(gsub("\\D", "", peak)) / 1024), auto_unbox = TRUE, digits = NA, na = "null"))
