# Describes each arm, and then all the patients (where the arm is NA).

everyone <- as.data.frame(lapply(patients, column_of))
arms <- c(levels(everyone$arm), NA)
sizes <- vapply(arms, function(arm) sum(of_arm(everyone$arm, arm)), 0, USE.NAMES = FALSE)
put_many("descriptive", "summary", list(n = sizes), "base", arm = arms)

occasion <- factor(as.integer(data$occasion), levels = seq_along(plan$visits))
arm_of_row <- column_of(data$arm)
for (sent in data$variables) {
  values <- column_of(sent)
  describe <- if (is.factor(values)) describe_categories else describe_numbers
  for (a in seq_along(arms)) describe(values, sent$name, of_arm(arm_of_row, arms[a]), arms[a], sizes[a])
}

if (!is.null(data$shift)) {
  shift <- lapply(data$shift, column_of)
  for (arm in arms) describe_shifts(shift$before, shift$after, of_arm(arm_of_row, arm), arm)
}

if (!is.null(events)) {
  d <- as.data.frame(lapply(events$rows, column_of))
  d$patient <- match(d$subject, everyone$subject)
  lines <- lines_of(d)
  affected <- lapply(arms, function(arm) count_events(d, lines, arm))
  control <- match(plan$control, arms)
  for (a in if (length(control)) setdiff(which(!is.na(arms)), control)) {
    statistics <- risk_differences(affected[[a]], sizes[a], affected[[control]], sizes[control])
    put_many("miettinen_nurminen", "difference", statistics, "stats",
      arm = arms[a], versus = plan$control,
      variable = label_of(lines, "variable"), group = label_of(lines, "group"), level = label_of(lines, "level")
    )
  }
}
