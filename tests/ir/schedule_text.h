// Schedules in tests are written as text.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "gmock/gmock.h"
#include "ir/schedule/parser.h"
#include "ir/schedule/printer.h"

namespace suture {

// An error is thrown, which fails the test.
inline ParsedSchedule ScheduleFrom(std::string_view text) {
  absl::StatusOr<ParsedSchedule> parsed = ParseSchedule(text);
  if (!parsed.ok()) throw std::invalid_argument(parsed.status().ToString());
  return *std::move(parsed);
}

inline std::string ToString(const ParsedSchedule& parsed) { return ToString(parsed.schedule, parsed.symbol_names); }

// Matches a printed schedule, whatever names and spacing `text` has.
inline testing::Matcher<std::string> MatchesSchedule(std::string_view text) {
  return testing::Eq(ToString(ScheduleFrom(text)));
}

}  // namespace suture
