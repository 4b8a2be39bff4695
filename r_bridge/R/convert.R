# Values on their way to and from Python.

to_python <- function(frame) {
  bridge()
  tryCatch(the$describe(frame), error = function(error) abort(paste0("A data frame is needed: ", conditionMessage(error), ".")))
}

# A column that `like` also has gets that column's class and attributes back.
from_python <- function(described, like = NULL) {
  columns <- lapply(described, function(about) {
    values <- as.vector(about$values)
    values[is.nan(values)] <- NA
    levels <- as.character(unlist(about$levels))
    column <- switch(about$kind,
      number = values,
      logical = as.logical(values),
      text = levels[values],
      factor = structure(as.integer(values), levels = levels, class = "factor"),
      date = .Date(values),
      time = .POSIXct(values, "UTC")
    )
    if (about$name %in% names(like)) as_like(column, like[[about$name]]) else column
  })
  frame <- list2DF(stats::setNames(columns, vapply(described, `[[`, "", "name")))
  if (inherits(like, "tbl_df")) class(frame) <- c("tbl_df", "tbl", "data.frame")
  frame
}

as_like <- function(column, template) {
  if (inherits(template, "POSIXt")) {
    zone <- c(attr(template, "tzone"), "")[1]
    return(as.POSIXct(format(column, "%Y-%m-%d %H:%M:%OS6"), tz = zone, format = "%Y-%m-%d %H:%M:%OS"))
  }
  if (inherits(template, "difftime")) {
    return(`units<-`(as.difftime(column, units = "days"), units(template)))
  }
  if (is.factor(template)) column <- match(as.character(column), levels(template))
  if (is.factor(column)) column <- as.character(column)
  column <- as.vector(unclass(column), typeof(template))
  kept <- attributes(template)
  attributes(column) <- kept[setdiff(names(kept), "names")]
  column
}

# A list of a plan's keys, without NULLs, and with named vectors as tables.
as_keys <- function(value) {
  if (is.factor(value)) value <- as.character(value)
  if (is.list(value) || !is.null(names(value))) return(lapply(Filter(Negate(is.null), as.list(value)), as_keys))
  if (anyNA(value)) abort("A plan cannot hold NA. Leave that key out.")
  if (is.character(value)) enc2utf8(value) else value
}
