# Checking and running plans.

init_plan <- function(kind = "effect", out = "plan.toml") {
  invisible(call_python("init", kind = kind, out = as_path(out)))
}

check_plan <- function(plan, data = NULL, only = NULL, blinded = FALSE) {
  text <- call_python("check", plan = as_plan(plan), data = as_data(data), only = only, blinded = blinded)
  structure(list(text = text), class = "erplan_check")
}

print.erplan_check <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

run_plan <- function(plan, out = "out", data = NULL, only = NULL, jobs = NULL, scheduler = NULL, blinded = FALSE,
                     progress = !isTRUE(getOption("knitr.in.progress"))) {
  as_results(call_python("run",
    plan = as_plan(plan), out = as_path(out), data = as_data(data), only = only, jobs = jobs,
    scheduler = scheduler, blinded = blinded, progress = progress
  ))
}

read_results <- function(folder) {
  as_results(call_python("open", folder = as_folder(folder)))
}

plan_schema <- function() {
  call_python("schema")
}

as_results <- function(results) {
  results$table <- from_python(results$table)
  structure(results, class = "erplan_results")
}

as_plan <- function(plan) {
  if (is.list(plan) && !is.null(names(plan))) return(as_keys(plan))
  if (!is.character(plan) || length(plan) != 1) abort("`plan` is the path of a TOML file, or the plan as a named list.")
  as_path(plan)
}

as_path <- function(path) {
  if (is.null(path)) return(NULL)
  if (!is.character(path) || length(path) != 1 || is.na(path)) abort("A path is one string, as in \"study/plan.toml\".")
  enc2utf8(path.expand(path))
}

as_folder <- function(run) {
  as_path(if (inherits(run, "erplan_results")) run$folder else run)
}

as_data <- function(data) {
  if (length(data) == 0) return(NULL)
  if (is.data.frame(data) || is.null(names(data)) || !all(nzchar(names(data)))) {
    abort("`data` is a list of data frames, named as in the plan: data = list(trial = df).")
  }
  lapply(data, to_python)
}
