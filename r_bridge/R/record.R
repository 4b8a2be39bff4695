# Locks, amendments, the SAP, verification, and scoring new patients.

lock_plan <- function(plan) {
  invisible(call_python("lock", plan = as_plan_file(plan)))
}

amend_plan <- function(plan, reason) {
  if (missing(reason)) abort("An amendment needs a `reason`, which the report will show.")
  as.character(call_python("amend", plan = as_plan_file(plan), reason = enc2utf8(reason)))
}

render_sap <- function(plan, out = "sap.html") {
  invisible(call_python("sap", plan = as_plan(plan), out = as_path(out)))
}

verify_run <- function(run, rerun = FALSE, against_r = FALSE, out = NULL, data = NULL, inputs = NULL) {
  if (!is.null(out) && !against_r) abort("Only against_r = TRUE writes a file. Set it, or leave `out` out.")
  found <- call_python("verify",
    folder = as_folder(run), rerun = rerun, inputs = as_path(inputs), against_r = against_r, out = as_path(out),
    data = as_data(data)
  )
  table <- if (!is.null(found$table)) from_python(found$table)
  structure(as.character(found$faults), summary = found$summary, table = table, class = "erplan_verification")
}

print.erplan_verification <- function(x, ...) {
  writeLines(c(attr(x, "summary"), if (length(x)) unclass(x) else "Every output and data file is as recorded."))
  invisible(x)
}

as.data.frame.erplan_verification <- function(x, ...) {
  if (is.null(attr(x, "table"))) abort("Only verify_run(against_r = TRUE) has a table of numbers.")
  attr(x, "table")
}

compare_runs <- function(first, second, tolerance = 0) {
  as.character(call_python("compare", first = as_folder(first), second = as_folder(second), tolerance = tolerance))
}

score_patients <- function(run, analysis, data) {
  is_path <- if (is.data.frame(data)) FALSE else vapply(data, is.character, TRUE)
  frames <- as_data(if (any(is_path)) data[!is_path] else data)
  paths <- if (any(is_path)) lapply(data[is_path], as_path)
  if (any(is_path) && is.null(names(data))) abort("Name each path as the plan names its data set: list(trial = \"new.csv\").")
  from_python(call_python("score", folder = as_folder(run), analysis = analysis, frames = frames, paths = paths))
}

as_plan_file <- function(plan) {
  if (is.list(plan)) abort("A lock lies beside its plan's file, so `plan` must be the path of a TOML file, not a list.")
  as_path(plan)
}
