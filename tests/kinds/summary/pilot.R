# The CDISC pilot's counts and summaries, straight from its files. Each row is keyed as results.csv is.
function(adsl, adae, labs) {
  adsl <- read.csv(adsl)
  adae <- subset(read.csv(adae), TRTEMFL == "Y")
  labs <- subset(read.csv(labs, strip.white = TRUE), !is.na(AVISITN))
  found <- list()
  add <- function(analysis, term, arm, values, group = "", variable = "", level = "", parameter = "", visit = "") {
    keys <- paste(analysis, term, arm, group, variable, level, parameter, visit, names(values), sep = "|")
    found[[length(found) + 1]] <<- setNames(as.numeric(values), keys)
  }
  numbers <- function(x) {
    x <- x[!is.na(x)]
    if (!length(x)) return(c(n = 0))
    c(n = length(x), mean = mean(x), sd = sd(x), setNames(quantile(x, type = 2), c("min", "q1", "median", "q3", "max")))
  }
  for (arm in unique(adsl$TRT01A)) {
    patients <- subset(adsl, TRT01A == arm)
    share <- function(n) c(n = n, percent = 100 * n / nrow(patients))
    for (name in c("AGE", "MMSETOT", "WEIGHTBL")) add("demographics", "summary", arm, numbers(patients[[name]]), variable = name)
    for (name in c("TRTDUR", "CUMDOSE")) add("exposure", "summary", arm, numbers(patients[[name]]), variable = name)
    for (reason in unique(adsl$DCREASCD)) {
      add("disposition", "summary", arm, share(sum(patients$DCREASCD == reason)), variable = "DCREASCD", level = reason)
    }

    events <- subset(adae, USUBJID %in% patients$USUBJID)
    affected <- function(rows) length(unique(events$USUBJID[rows]))
    add("overview", "summary", arm, share(affected(events$AESER == "Y")), variable = "Serious")
    add("overview", "summary", arm, share(affected(events$AESDTH == "Y")), variable = "Fatal")
    for (class in unique(adae$AEBODSYS)) {
      add("adverse_events", "summary", arm, share(affected(events$AEBODSYS == class)), class, "AEBODSYS")
    }
    for (term in unique(adae$AEDECOD)) {
      class <- adae$AEBODSYS[adae$AEDECOD == term][1]
      rows <- events$AEDECOD == term
      add("adverse_events", "summary", arm, c(share(affected(rows)), events = sum(rows)), class, "AEDECOD", term)
      grades <- c("MILD", "MODERATE", "SEVERE")
      worst <- tapply(match(events$AESEV[rows], grades), events$USUBJID[rows], max)
      for (g in 1:3) add("severity", "worst_grade", arm, share(sum(worst == g)), class, grades[g], term)
      by_arm <- table(factor(unique(adae[adae$AEDECOD == term, c("USUBJID", "TRTA")])$TRTA, sort(unique(adsl$TRT01A))))
      if (any(by_arm / table(adsl$TRT01A) >= 0.05)) {
        rates <- 100 * c(rate = affected(rows), event_rate = sum(rows)) / (sum(patients$TRTDUR) / 365.25)
        add("common_events", "summary", arm, rates, variable = "AEDECOD", level = term)
      }
    }

    own <- subset(labs, TRTA == arm)
    for (d in split(own, own[c("PARAM", "AVISIT")], drop = TRUE)) {
      for (name in c("AVAL", "CHG")) add("labs", "summary", arm, numbers(d[[name]]), "", name, "", d$PARAM[1], d$AVISIT[1])
      words <- c(N = "Normal", H = "High")
      for (from in names(words)) for (to in names(words)) {
        n <- c(n = sum(d$BNRIND == from & d$ANRIND == to))
        add("shifts", "shift", arm, n, words[from], "", words[to], d$PARAM[1], d$AVISIT[1])
      }
    }
  }
  found <- unlist(found)
  list(keys = names(found), values = unname(found))
}
