# Results in R Markdown and Quarto.

# Text that no Markdown can read as markup. A backslash will not do, since pandoc takes \\( and \\[ to start TeX.
literal <- function(text) {
  vapply(strsplit(enc2utf8(as.character(text)), ""), function(characters) {
    is_markup <- characters %in% c(strsplit("!\"#$&'*+-:;<=>@[\\]^_`{|}~.", "")[[1]], "\u2003")
    characters[is_markup] <- sprintf("&#%d;", vapply(characters[is_markup], utf8ToInt, 0L))
    paste(sub("[\r\n]", " ", characters), collapse = "")
  }, "")
}

pipe_table <- function(frame, stubs) {
  line <- function(cells) paste0("| ", paste(literal(cells), collapse = " | "), " |")
  widths <- pmin(pmax(vapply(frame, function(column) max(nchar(column), 8L), 0L), nchar(names(frame)) %/% 2), 40)
  rules <- paste0(":", strrep("-", widths), ifelse(seq_along(frame) > stubs, ":", ""))
  c(line(names(frame)), paste0("|", paste(rules, collapse = "|"), "|"), apply(as.matrix(frame), 1, line), "")
}

table_lines <- function(table) {
  title <- c(paste0("**", literal(attr(table, "title")), "**"), "")
  c(title, pipe_table(as.data.frame(table), attr(table, "stubs")), rbind(literal(attr(table, "notes")), ""))
}

as_markdown <- function(lines) {
  knitr::asis_output(paste(c("", lines, ""), collapse = "\n"))
}

# Each analysis's findings, and its main table.
knit_print.erplan_results <- function(x, ...) {
  tables <- report_tables(x)
  parts <- lapply(names(x$analyses), function(name) {
    findings <- c(paste0("**", literal(name), "**"), "", paste("-", literal(x$analyses[[name]]$findings)), "")
    c(findings, if (name %in% names(tables)) table_lines(tables[[name]]))
  })
  blinded <- if (startsWith(x$text, "BLINDED")) c(literal(sub("\n.*", "", x$text)), "")
  as_markdown(c(blinded, unlist(parts)))
}

knit_print.erplan_table <- function(x, ...) {
  as_markdown(table_lines(x))
}

knit_print.erplan_tables <- function(x, ...) {
  as_markdown(unlist(lapply(x, table_lines)))
}

knit_print.summary.erplan_results <- function(x, ...) {
  estimates <- without_empty_columns(x$estimates)
  if (!nrow(estimates)) return(as_markdown("There are no estimates."))
  written <- lapply(estimates, function(column) {
    ifelse(is.na(column), "", if (is.numeric(column)) vapply(column, format, "", digits = 3) else column)
  })
  as_markdown(pipe_table(list2DF(written), sum(vapply(estimates, is.character, TRUE))))
}
