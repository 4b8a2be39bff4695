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

# A list of a plan's keys, without NULLs, with named vectors as tables and a matrix as its rows.
# `place` is where the value stands, as R code, for messages.
as_keys <- function(value, place = "plan") {
  if (is.factor(value)) value <- as.character(value)
  if (is.matrix(value) && is.numeric(value)) return(lapply(seq_len(nrow(value)), function(i) as.list(unname(value[i, ]))))
  require_plain(value, place)
  if (is.list(value) || !is.null(names(value))) {
    items <- as.list(value)
    inner <- if (is.null(names(items))) sprintf("%s[[%d]]", place, seq_along(items)) else paste0(place, "$", names(items))
    kept <- !vapply(items, is.null, TRUE)
    return(Map(as_keys, items[kept], inner[kept]))
  }
  if (anyNA(value)) abort(paste0("A plan cannot hold NA, as `", place, "` does. Leave that key out."))
  if (is.character(value)) enc2utf8(as.vector(value)) else as.vector(value)
}

require_plain <- function(value, place) {
  is_basic <- typeof(value) %in% c("logical", "integer", "double", "character", "list")
  if (is_basic && !inherits(value, c("data.frame", "Date", "POSIXt", "difftime", "Surv")) && length(dim(value)) < 2) return()
  advice <- if (inherits(value, "formula")) {
    'Name the columns as text, as in outcome = "change", covariates = c("age", "sex").'
  } else if (is.data.frame(value)) {
    "Pass it beside the plan, as in data = list(trial = df)."
  } else if (inherits(value, "Surv")) {
    'Write outcome = list(time = "days", event = "status = 1").'
  } else if (inherits(value, c("Date", "POSIXt"))) {
    "Write it as text, with format()."
  } else if (is.language(value)) {
    'Write a name or a condition as text, as in where = "age >= 65".'
  } else {
    "A plan holds only text, numbers, TRUE or FALSE, and lists of those."
  }
  abort(paste0("`", place, "` is of class ", class(value)[1], ", which a plan cannot hold. ", advice))
}
