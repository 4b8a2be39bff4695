# The tables and figures of plans/cdisc_pilot.toml, from tern. It reads CSV copies of the files, and writes each table as
# paginated text, which spares it the time of reading XPT and of writing RTF.
suppressPackageStartupMessages({library(tern); library(dplyr); library(ggplot2)})

arms <- c("Placebo", "Xanomeline Low Dose", "Xanomeline High Dose")
adsl <- read.csv("adsl.csv") |> mutate(ARM = factor(TRT01A, arms))
read <- function(name) {
  d <- read.csv(paste0(name, ".csv"), strip.white = TRUE)
  d$ARM <- adsl$ARM[match(d$USUBJID, adsl$USUBJID)]
  d
}
file_table <- function(table, name) export_as_txt(table, paste0(name, ".txt"), paginate = TRUE, lpp = 45, cpp = 200)
file_figure <- function(plot, name) ggsave(paste0(name, ".pdf"), plot, width = 8.4, height = 5)
by_arm <- function(...) basic_table(show_colcounts = TRUE) |> split_cols_by("ARM", ...)
with_total <- function() by_arm() |> add_overall_col("Total")
numbers <- c("n", "mean_sd", "median", "quantiles", "range", "count_fraction")

described <- list(
  disposition = c("SAFFL", "EFFFL", "COMP24FL", "DCREASCD"),
  demographics = c("AGE", "AGEGR1", "SEX", "RACE", "MMSETOT", "DURDIS", "WEIGHTBL", "BMIBL"),
  exposure = c("TRTDUR", "AVGDD", "CUMDOSE")
)
for (name in names(described)) {
  with_total() |> analyze_vars(described[[name]], .stats = numbers) |> build_table(df_explicit_na(adsl)) |> file_table(name)
}

# Efficacy
efficacy <- function(name) read(name) |> filter(EFFFL == "Y", ANL01FL == "Y") |> mutate(SITEGR1 = factor(SITEGR1))
adas <- efficacy("adqsadas")
ancova <- function(d, described, outcome, covariates) {
  by_arm(ref_group = "Placebo") |>
    analyze_vars(described, .stats = c("n", "mean_sd", "median", "range")) |>
    summarize_ancova(outcome, list(arm = "ARM", covariates = covariates), 0.95, var_labels = "ANCOVA", table_names = "ancova") |>
    build_table(filter(d, AVISITN == 24))
}
ancova(adas, c("BASE", "AVAL", "CHG"), "CHG", c("SITEGR1", "BASE")) |> file_table("adas")
ancova(efficacy("adqscibc"), "AVAL", "AVAL", "SITEGR1") |> file_table("cibic")

observed <- adas |> filter(DTYPE == "", AVISITN > 0) |> mutate(VISIT = factor(AVISITN), USUBJID = factor(USUBJID))
fit <- mmrm::mmrm(CHG ~ ARM * VISIT + BASE * VISIT + SITEGR1 + us(VISIT | USUBJID), observed,
  method = "Kenward-Roger", vcov = "Kenward-Roger-Linear"
)
means <- emmeans::emmeans(fit, ~ ARM | VISIT)
capture.output(means, summary(emmeans::contrast(means, "trt.vs.ctrl", adjust = "none"), infer = TRUE), file = "mmrm.txt")
file_figure(ggplot(as.data.frame(means), aes(VISIT, emmean, ymin = lower.CL, ymax = upper.CL, colour = ARM)) + geom_pointrange(), "mmrm")

adtte <- read("adtte") |> mutate(is_event = CNSR == 0, AVALU = "days")
by_arm(ref_group = "Placebo") |>
  surv_time("AVAL", is_event = "is_event", table_names = "times") |>
  coxph_pairwise("AVAL", is_event = "is_event", table_names = "cox") |>
  build_table(adtte) |>
  file_table("skin")
file_figure(g_km(adtte, list(tte = "AVAL", is_event = "is_event", arm = "ARM"), ggtheme = theme_bw()), "skin")

# Adverse events
adae <- read("adae") |>
  filter(TRTEMFL == "Y") |>
  mutate(
    across(c(AEBODSYS, AEDECOD), factor), AESEV = factor(AESEV, c("MILD", "MODERATE", "SEVERE")), any = TRUE,
    serious = AESER == "Y", related = AEREL %in% c("POSSIBLE", "PROBABLE"), fatal = AESDTH == "Y",
    withdrawal = USUBJID %in% adsl$USUBJID[adsl$DSRAEFL == "Y"]
  )
with_differences <- function() by_arm(split_fun = add_riskdiff(arms[1], arms[-1]))
with_differences() |>
  count_patients_with_flags("USUBJID", c("any", "serious", "related", "withdrawal", "fatal"), denom = "N_col", riskdiff = TRUE) |>
  build_table(adae, alt_counts_df = adsl) |>
  file_table("overview")
with_total() |>
  analyze_num_patients("USUBJID", .stats = "unique") |>
  split_rows_by("AEBODSYS", split_fun = drop_split_levels) |>
  summarize_num_patients("USUBJID", .stats = "unique") |>
  count_occurrences("AEDECOD") |>
  build_table(adae, alt_counts_df = adsl) |>
  sort_at_path(c("AEBODSYS", "*", "AEDECOD"), score_occurrences) |>
  file_table("adverse_events")
with_total() |>
  count_occurrences_by_grade("AESEV") |>
  split_rows_by("AEBODSYS", split_fun = drop_split_levels) |>
  summarize_occurrences_by_grade("AESEV") |>
  split_rows_by("AEDECOD", split_fun = drop_split_levels) |>
  count_occurrences_by_grade("AESEV") |>
  build_table(adae, alt_counts_df = adsl) |>
  prune_table() |>
  file_table("severity")

counts <- adae |>
  group_by(AEDECOD, ARM, .drop = FALSE) |>
  summarise(n = n_distinct(USUBJID), events = n(), .groups = "drop") |>
  left_join(summarise(adsl, N = n(), years = sum(TRTDUR) / 365.25, .by = ARM), by = "ARM") |>
  filter(any(n / N >= 0.05), .by = AEDECOD) |>
  droplevels()
with_differences() |>
  count_occurrences("AEDECOD", riskdiff = TRUE) |>
  build_table(droplevels(filter(adae, AEDECOD %in% counts$AEDECOD)), alt_counts_df = adsl) |>
  file_table("common_events")
by_arm() |>
  split_rows_by("AEDECOD") |>
  estimate_incidence_rate("years", "events", id_var = "ARM", control = control_incidence_rate(input_time_unit = "year")) |>
  build_table(counts, alt_counts_df = adsl) |>
  file_table("rates")
file_figure(ggplot(counts, aes(100 * n / N, AEDECOD, colour = ARM)) + geom_point(), "common_events")

# Laboratory values
labs <- read("adlbc_alb_alt_creat") |>
  filter(!is.na(AVISITN)) |>
  mutate(AVISIT = reorder(AVISIT, AVISITN), across(c(PARAM, PARAMCD), factor), across(c(BNRIND, ANRIND), \(x) factor(x, c("N", "H"))), AVALU = "")
by_visit <- function(layout) layout |> split_rows_by("PARAM") |> split_rows_by("AVISIT", split_fun = drop_split_levels)
by_arm() |>
  split_cols_by_multivar(c("AVAL", "CHG")) |>
  by_visit() |>
  summarize_colvars(.stats = numbers[1:5]) |>
  build_table(labs, alt_counts_df = adsl) |>
  file_table("labs")
by_arm() |>
  by_visit() |>
  split_rows_by("BNRIND") |>
  analyze_vars("ANRIND", .stats = c("n", "count_fraction")) |>
  build_table(filter(labs, AVISITN > 0), alt_counts_df = adsl) |>
  file_table("shifts")
for (own in split(labs, labs$PARAMCD)) {
  file_figure(g_lineplot(droplevels(own), adsl, ggtheme = theme_bw()), paste0("means-", own$PARAMCD[1]))
}
