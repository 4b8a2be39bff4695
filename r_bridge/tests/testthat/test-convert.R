test_that("every type crosses to Python and back unchanged", {
  frame <- tibble::tibble(
    number = c(1.5, NA, -Inf), whole = c(1L, NA, 3L), truth = c(TRUE, NA, FALSE), text = c("\u2265 65", NA, "NA"),
    arm = factor(c("b", NA, "a"), c("b", "unused", "a")), grade = ordered(c("mild", "severe", NA)),
    day = as.Date(c("1969-12-31", NA, "2024-02-29")), moment = as.POSIXct("2024-07-01 08:30:00", "Europe/Paris") + c(0, NA, 60),
    sex = haven::labelled(c(1, 2, NA), c(male = 1, female = 2), label = "Sex"), "gr\u00f6\u00dfe" = NA_character_
  )
  for (rows in list(1:3, 1, integer())) {
    expect_identical(from_python(call_python("round_trip", frame = to_python(frame[rows, ])), frame), frame[rows, ])
  }
})

test_that("features keep the types of their columns", {
  visits <- tibble::tibble(
    id = factor(c("b", "a", "a")), day = as.Date("2024-01-01") + c(0, 10, 0), male = c(NA, TRUE, TRUE),
    grade = ordered(c("none", "mild", "none"), c("none", "mild")), albumin = c(40, 31, 35)
  )
  doses <- data.frame(id = "a", from = as.Date("2024-01-01"), to = as.Date(NA), mg = 10L)
  found <- longitudinal_features(visits, "id", "day",
    grade = "grade", covariates = "male", time_varying = "albumin", short_term = 100,
    dosing = list(data = doses, start = "from", end = "to", dose = "mg")
  )
  expect_identical(found[c("id", "day", "male")], visits[3:1, c("id", "day", "male")])
  expect_identical(found$albumin_change, c(0, -4, 0))
  expect_identical(found$recent_dose, c(10, 110, 0))
})

test_that("adjustment sets are dagitty's", {
  diagram <- dagitty::getExample("Shrier")
  written <- function(sets) vapply(sets, function(members) toString(sort(members)), "", USE.NAMES = FALSE)
  expect_setequal(written(adjustment_sets(diagram)), written(dagitty::adjustmentSets(diagram)))
  expect_identical(adjustment_sets("dag { x -> y <- z }", "x", "y"), list(character()))
  expect_identical(adjustment_sets("dag { x -> y <- z }", "x", "y", "optimal"), list("z"))
  expect_error(adjustment_sets("dag { x -> y x <-> y }", "x", "y"), class = "erplan_not_identifiable")
})
