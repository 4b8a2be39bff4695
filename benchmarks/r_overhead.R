# The median seconds for a plan through the R package, and through erplan.run, taking turns in one process.
library(erplan)
stopifnot(erplan_available())
plan <- commandArgs(TRUE)
python <- reticulate::import("erplan", convert = FALSE)
seconds <- replicate(15, c(
  system.time(run_plan(plan, tempfile(), progress = FALSE))[["elapsed"]],
  system.time(python$run(plan, tempfile()))[["elapsed"]]
))
cat(apply(seconds, 1, median))
