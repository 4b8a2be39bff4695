# Each column of a data frame as numbers, with what is needed to give it its type back. Text crosses as codes and levels.
# The R worker and the R package both use this, so that a frame and its .rds file give the same data.
function(frame) {
  if (!is.data.frame(frame)) stop("this is a ", class(frame)[1], ", not a data frame", call. = FALSE)
  utf8 <- function(text) {
    text <- as.character(text)
    unmarked <- Encoding(text) == "unknown" & validUTF8(text) & !l10n_info()[["Latin-1"]]
    if (any(unmarked)) Encoding(text)[unmarked] <- "UTF-8"
    enc2utf8(text)
  }
  unname(Map(function(name, column) {
    label <- attr(column, "label", exact = TRUE)
    if (inherits(column, "POSIXlt")) column <- as.POSIXct(column)
    if (is.list(column) || NCOL(column) > 1 || inherits(column, "integer64") || is.complex(column)) {
      stop("the column '", name, "' holds lists, matrices, complex numbers or integer64", call. = FALSE)
    }
    kind <- if (is.factor(column)) "factor"
      else if (is.character(column)) "text"
      else if (inherits(column, "Date")) "date"
      else if (inherits(column, "POSIXct")) "time"
      else if (is.logical(column)) "logical"
      else "number"
    values <- as.vector(unclass(column))
    if (inherits(column, "difftime")) values <- as.numeric(column, units = "days")
    if (kind == "time") { # the time on the clock, whatever its zone
      clock <- as.POSIXlt(column)
      values <- 86400 * as.numeric(as.Date(clock)) + 3600 * clock$hour + 60 * clock$min + clock$sec
    }
    if (length(codes <- attr(column, "na_values"))) values[values %in% codes] <- NA # SPSS's, through haven
    if (length(codes <- attr(column, "na_range"))) values[which(values >= codes[1] & values <= codes[2])] <- NA
    levels <- if (kind == "text") unique(values) else levels(column)
    known <- levels[!is.na(levels)]
    if (kind == "text") values <- match(values, known)
    if (kind == "factor") values <- match(levels, known)[values]
    list(name = utf8(name), kind = kind, values = as.array(as.double(values)), levels = utf8(known), label = utf8(label[1]))
  }, names(frame), frame))
}
