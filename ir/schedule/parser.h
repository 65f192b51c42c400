// Reads the text form of `printer.h`, so that a dump can become a test.
//
// `#` starts a comment. In a kernel, the instructions of an inner loop are those that are indented under its `for`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/schedule/schedule.h"

namespace suture {

struct ParsedSchedule {
  Schedule schedule;
  std::vector<std::string> symbol_names;
  std::vector<int64_t> symbol_hints;  // The text gives none, so each is a default.
};

// Returns whether the text starts as that of a schedule does, rather than as that of a graph.
bool LooksLikeSchedule(std::string_view text);

// The schedule is verified, and an error names the line and the cause. The symbols in `names` keep their numbers, and
// any others are numbered as they appear.
absl::StatusOr<ParsedSchedule> ParseSchedule(std::string_view text, SymbolNames names = {});

}  // namespace suture
