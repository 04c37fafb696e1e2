# Two maximum-likelihood fits, with and without the tested term. Prints their CPU seconds as JSON.
suppressMessages(library(lme4))
job <- jsonlite::fromJSON(commandArgs(trailingOnly = TRUE)[1])
data <- read.csv(job$data)
fit <- function(text) {
  if (job$binary) glmer(as.formula(text), data, family = binomial) else lmer(as.formula(text), data, REML = FALSE)
}
time <- system.time(suppressMessages(suppressWarnings(lapply(job$formulas, fit))))
cat(jsonlite::toJSON(list(seconds = time[["user.self"]] + time[["sys.self"]]), auto_unbox = TRUE))
