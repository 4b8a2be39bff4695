test_that("an effect is lm's, and as.data.frame is results.csv", {
  results <- run_quietly(effect_plan(covariates = "dose"), data = list(trial = ToothGrowth))
  row <- subset(generics::tidy(results), method == "adjusted" & term == "difference")
  expected <- coef(summary(lm(len ~ I(supp == "OJ") + dose, ToothGrowth)))[2, ]
  expect_equal(c(row$estimate, row$std.error, row$p.value), unname(expected[c(1, 2, 4)]))
  types <- c(rep("character", 8), "numeric", "character", "numeric", "character", "character")
  expect_equal(as.data.frame(results), read.csv(file.path(results$folder, "results.csv"), colClasses = types, na.strings = ""))
  expect_output(print(summary(results)), "OJ against VC")
  expect_match(readLines(file.path(results$folder, "manifest.json")), '"kind": "memory"', all = FALSE)
})

test_that("a data frame and the same data in a file give the same results", {
  trial <- transform(ToothGrowth,
    supp = factor(supp, c("VC", "OJ")), size = ordered(rep(c("\u2265 2", "gro\u00df", NA), 20)), wet = c(TRUE, FALSE, NA, TRUE),
    n = c(1L, NA, 3L, 7L, 2L)
  )
  plan <- effect_plan(covariates = c("size", "wet", "n"), missing_covariates = "impute")
  in_memory <- as.data.frame(run_quietly(plan, data = list(trial = tibble::as_tibble(trial))))
  plan$data$trial$path <- tempfile(fileext = ".rds")
  saveRDS(trial, plan$data$trial$path)
  expect_identical(as.data.frame(run_quietly(plan)), in_memory)
  plan$data$trial$path <- tempfile(fileext = ".csv")
  write.csv(trial, plan$data$trial$path, fileEncoding = "UTF-8")
  expect_identical(as.data.frame(run_quietly(plan)), in_memory)
})

test_that("a refusal is a classed condition without a traceback, and a warning is an R warning", {
  error <- expect_error(check_plan(effect_plan(control = "vc"), list(trial = ToothGrowth)), class = "erplan_refusal")
  expect_identical(conditionMessage(error), "analyses.growth.control: No patient here is in the arm 'vc'. Did you mean 'VC'?")
  constant <- list(trial = transform(ToothGrowth, one = 1))
  expect_warning(run_quietly(effect_plan(covariates = "one"), data = constant), "same for all", class = "erplan_warning")
  expect_error(run_quietly(effect_plan(), data = ToothGrowth), "list of data frames", class = "erplan_refusal")
})

test_that("findings and tables render in R Markdown as text and tables, with no TeX", {
  trial <- transform(ToothGrowth, dose = factor(dose, labels = c("$a$ *1*", "<b>|", "[2](x)")))
  results <- run_quietly(effect_plan(treatment = "dose", control = "$a$ *1*"), data = list(trial = trial))
  source <- tempfile(fileext = ".Rmd")
  writeLines(c("---", "title: Teeth", "---", "```{r}", "results", "summary(results)", "plot(results)", "```"), source)
  page <- paste(readLines(rmarkdown::render(source, "html_fragment", quiet = TRUE)), collapse = " ")
  expect_match(page, "&lt;b&gt;| against $a$ *1*: the difference in means was 9.13 (95% CI 6.44 to 11.82", fixed = TRUE)
  expect_match(page, ">[2](x) (N=20)</th>", fixed = TRUE)
  expect_false(grepl('class="math', page))
  expect_length(gregexpr("<table", page)[[1]], 2)
  expect_match(page, "<img")
})

test_that("a factor's levels order the arms, and autoplot draws survfit's curves", {
  trial <- transform(survival::veteran, arm = factor(celltype, c("squamous", "smallcell", "large", "adeno")))
  plan <- effect_plan(treatment = "arm", control = "squamous", outcome = list(time = "time", event = "status = 1"))
  results <- run_quietly(plan, data = list(trial = trial))
  expect_equal(sub(" .*", "", names(report_tables(results)$growth)[-1]), levels(trial$arm))
  steps <- ggplot2::layer_data(ggplot2::autoplot(results))
  expected <- summary(survival::survfit(survival::Surv(time, status) ~ 1, trial, subset = arm == "large"))
  expect_equal(steps$y[steps$group == 3], c(1, expected$surv))
  expect_equal(nrow(ggplot2::layer_data(ggplot2::autoplot(results, term = "hazard_ratio"), 3)), 12)
})

test_that("autoplot draws an MMRM's means by visit, and the line of QTc on concentration", {
  arms <- list(treatment = "arm", control = "Placebo")
  plan <- list(
    study = list(id = "mixed", subject = "id"),
    data = list(
      visits = list(simulate = list(design = "repeated_measures", n = 40)),
      ecgs = list(simulate = list(design = "concentration_qt", n = 24))
    ),
    analyses = list(
      score = c(arms, kind = "repeated_measures", data = "visits", randomized = TRUE, outcome = "change", visit = "visit"),
      qt = c(arms, kind = "concentration_qt", data = "ecgs", concentration = "conc", time = "hours", qtc = "qtcf",
             baseline = "qtcf_baseline")
    )
  )
  results <- run_quietly(plan)
  estimates <- function(name) with(results$table, value[term == name & statistic == "estimate"])
  expect_setequal(ggplot2::layer_data(ggplot2::autoplot(results, "score"))$y, estimates("mean"))
  expect_equal(ggplot2::layer_data(ggplot2::autoplot(results, "qt"), 2)$y, estimates("fitted_line"))
})

test_that("what a plan cannot hold is refused in R's terms", {
  expect_error(check_plan(effect_plan(outcome = len ~ supp)), "`plan$analyses$growth$outcome` is of class formula", fixed = TRUE)
  expect_error(check_plan(effect_plan(where = quote(dose > 1))), "as text", class = "erplan_refusal")
  expect_error(check_plan(effect_plan(covariates = list("dose", mean))), "covariates[[2]]` is of class function", fixed = TRUE)
})
