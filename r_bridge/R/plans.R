# Checking and running plans.

check_plan <- function(plan, data = NULL, only = NULL) {
  text <- call_python("check", plan = as_plan(plan), data = as_data(data), only = only)
  structure(list(text = text), class = "erplan_check")
}

print.erplan_check <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

run_plan <- function(plan, out = "out", data = NULL, only = NULL, jobs = NULL, scheduler = NULL, blinded = FALSE,
                     progress = !isTRUE(getOption("knitr.in.progress"))) {
  results <- call_python("run",
    plan = as_plan(plan), out = enc2utf8(path.expand(out)), data = as_data(data), only = only, jobs = jobs,
    scheduler = scheduler, blinded = blinded, progress = progress
  )
  results$table <- from_python(results$table)
  structure(results, class = "erplan_results")
}

as_plan <- function(plan) {
  if (is.list(plan) && !is.null(names(plan))) return(as_keys(plan))
  if (!is.character(plan) || length(plan) != 1) abort("`plan` is the path of a TOML file, or the plan as a named list.")
  enc2utf8(path.expand(plan))
}

as_data <- function(data) {
  if (length(data) == 0) return(NULL)
  if (is.data.frame(data) || is.null(names(data)) || !all(nzchar(names(data)))) {
    abort("`data` is a list of data frames, named as in the plan: data = list(trial = df).")
  }
  lapply(data, to_python)
}
