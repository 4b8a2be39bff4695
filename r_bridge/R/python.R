# Finding Python, and calling the Python package.

the <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  # This starts nothing. It has reticulate consider a virtual environment named r-erplan.
  if (!reticulate::py_available()) reticulate::import("erplan", delay_load = TRUE)
}

install_erplan <- function(source, envname = "r-erplan", cpu_only = TRUE) {
  if (missing(source)) {
    abort("Give `source`: the path of erplan's repository or wheel, or \"git+\" and its URL.", "erplan_error")
  }
  if (!reticulate::virtualenv_exists(envname)) reticulate::virtualenv_create(envname, version = ">=3.11", packages = FALSE)
  python <- reticulate::virtualenv_python(envname)
  run <- function(...) {
    if (system2(python, shQuote(c("-m", ...))) != 0) abort("The installation failed; see above.", "erplan_error")
  }
  if (cpu_only && Sys.info()[["sysname"]] == "Linux") {
    run("pip", "install", "torch", "--index-url", "https://download.pytorch.org/whl/cpu")
  }
  run("pip", "install", path.expand(source))
  run("erplan", "setup-r")
  invisible(python)
}

setup_r <- function(verification = FALSE, with = NULL) {
  invisible(call_python("setup_r", extra = as.list(with), verification = verification))
}

erplan_available <- function() {
  !inherits(try(bridge(), silent = TRUE), "try-error")
}

bridge <- function() {
  if (is.null(the$bridge)) {
    # Left to itself, reticulate would download a Python that cannot have erplan.
    if (!nzchar(Sys.getenv("RETICULATE_USE_MANAGED_VENV"))) {
      Sys.setenv(RETICULATE_USE_MANAGED_VENV = "no")
      on.exit(Sys.unsetenv("RETICULATE_USE_MANAGED_VENV"))
    }
    # conda's R brings its own OpenSSL. Were Python to load the system's older one first, R's curl could no longer load.
    own_ssl <- file.path(dirname(R.home()), "libssl.so.3")
    if (!reticulate::py_available() && dir.exists(file.path(R.home(), "../../conda-meta")) && file.exists(own_ssl)) dyn.load(own_ssl)
    the$bridge <- tryCatch(keeping_seed(reticulate::import("erplan.bridge")), error = function(error) {
      python <- if (reticulate::py_available()) paste0(" in ", reticulate::py_exe()) else ""
      abort(paste0(
        "The Python package erplan was not found", python, " (", strsplit(conditionMessage(error), "\n")[[1]][1], ").\n",
        "Run erplan::install_erplan(\"path/to/erplan\"), or set RETICULATE_PYTHON to a Python that has it. Then restart R."
      ), c("erplan_not_installed", "erplan_error"))
    })
    the$describe <- eval(parse(the$bridge$DESCRIBE_PATH, keep.source = FALSE), baseenv())
  }
  the$bridge
}

call_python <- function(name, ...) {
  outcome <- bridge()$call(name, list(...))
  for (message in outcome$warnings) warning(warningCondition(message, class = "erplan_warning"))
  if (!is.null(outcome$error)) abort(outcome$error, unlist(outcome$classes))
  outcome$value
}

abort <- function(message, class = c("erplan_refusal", "erplan_error")) {
  stop(errorCondition(message, class = class))
}

# Evaluates `code`, and puts the random number generator back as it was.
keeping_seed <- function(code) {
  global <- globalenv()
  before <- global$.Random.seed
  on.exit(if (is.null(before)) suppressWarnings(rm(".Random.seed", envir = global)) else global$.Random.seed <- before)
  code
}
