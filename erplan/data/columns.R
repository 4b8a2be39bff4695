# Each column of a data frame as plain numbers or text, with what is needed to give it its type back.
function(frame) {
  if (!is.data.frame(frame)) stop("this is a ", class(frame)[1], ", not a data frame", call. = FALSE)
  unname(Map(function(name, column) {
    label <- as.character(attr(column, "label", exact = TRUE))
    if (inherits(column, "POSIXlt")) column <- as.POSIXct(column)
    if (is.list(column) || NCOL(column) > 1 || inherits(column, "integer64")) {
      stop("column '", name, "' is a list, a matrix or integer64", call. = FALSE)
    }
    kind <- if (is.factor(column) || is.character(column)) "text"
      else if (inherits(column, "Date")) "date"
      else if (inherits(column, "POSIXct")) "time"
      else if (is.logical(column)) "logical"
      else "number"
    if (kind == "time") column <- as.POSIXct(format(column, "%Y-%m-%d %H:%M:%OS6"), tz = "UTC") # the clock time
    plain <- if (is.factor(column)) as.character(column) else as.vector(unclass(column))
    plain[plain %in% attr(column, "na_values")] <- NA
    range <- attr(column, "na_range")
    if (length(range)) plain[which(plain >= range[1] & plain <= range[2])] <- NA
    list(name = enc2utf8(name), kind = kind, values = if (kind == "text") enc2utf8(plain) else plain, label = label)
  }, names(frame), frame))
}
