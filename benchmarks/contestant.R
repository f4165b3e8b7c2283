# Times one R contestant on the columns in a folder, and prints the result as JSON.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
runs <- as.integer(arguments[2])
calls <- as.integer(arguments[3])

for (package in arguments[-(1:3)]) {
  if (!suppressMessages(require(package, character.only = TRUE))) {
    cat(sprintf('\n{"absent": "%s"}\n', package))
    quit()
  }
  if (package == "fixest") {
    setFixest_nthreads(0)
    setFixest_notes(FALSE)
  }
}

read_column <- function(file) {
  path <- file.path(folder, file)
  if (endsWith(file, ".text")) readLines(path) else readBin(path, "double", file.size(path) / 8)
}
files <- readLines(file.path(folder, "columns"))
d <- as.data.frame(setNames(lapply(files, read_column), tools::file_path_sans_ext(files)))
source(file.path(folder, "job.R"))

first <- system.time(answer <- timed())[["elapsed"]]
times <- replicate(if (first < 5) runs else 1, system.time(for (i in seq_len(calls)) timed())[["elapsed"]])
numbers <- if (is.null(answer)) "null" else sprintf("[%s]", paste(sprintf("%.17g", answer), collapse = ","))
cat(sprintf('\n{"seconds": %g, "answer": %s}\n', median(times) / calls, numbers))
