adjustment_sets <- function(diagram, exposure = NULL, outcome = NULL, type = c("minimal", "optimal")) {
  found <- call_python("adjustment_sets",
    diagram = enc2utf8(paste(as.character(diagram), collapse = "\n")), exposure = exposure, outcome = outcome,
    optimal = match.arg(type) == "optimal"
  )
  lapply(found, function(members) as.character(unlist(members)))
}
