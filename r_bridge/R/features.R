longitudinal_features <- function(visits, subject, time, ...) {
  keys <- c(list(time = time), list(...))
  tables <- Filter(Negate(is.null), lapply(keys[intersect(c("dosing", "episodes", "labs"), names(keys))], `[[`, "data"))
  graded <- if (!is.null(keys[["grade"]])) (if (is.null(tables$episodes)) visits else tables$episodes)[[keys[["grade"]]]]
  if (is.ordered(graded) && is.null(keys[["grades"]])) keys$grades <- levels(graded)
  for (name in names(tables)) keys[[name]]$data <- name
  found <- call_python("features", visits = to_python(visits), subject = subject, keys = as_keys(keys), tables = as_data(tables))
  from_python(found, like = visits[intersect(names(visits), c(subject, time, keys[["covariates"]]))])
}
