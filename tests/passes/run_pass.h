// Passes are tested as text in and text out.
#pragma once

#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "ir/graph/verifier.h"
#include "ir/schedule/verifier.h"
#include "tests/ir/schedule_text.h"
#include "tests/ir/text.h"

namespace suture {

// RunPass returns the text after `pass`, which must leave it valid and say truthfully whether it changed it.
inline std::string RunPass(bool (*pass)(Graph&), std::string_view text) {
  Graph graph = Parsed(text);
  const std::string before = ToString(graph);
  const bool changed = pass(graph);
  EXPECT_EQ(Verify(graph), absl::OkStatus());
  EXPECT_EQ(changed, ToString(graph) != before);
  return ToString(graph);
}

inline std::string RunPass(bool (*pass)(Schedule&, SymbolValues), std::string_view text) {
  ParsedSchedule parsed = ScheduleFrom(text);
  const std::string before = ToString(parsed);
  const bool changed = pass(parsed.schedule, parsed.symbol_hints);
  EXPECT_EQ(Verify(parsed.schedule), absl::OkStatus());
  EXPECT_EQ(changed, ToString(parsed) != before);
  return ToString(parsed);
}

}  // namespace suture
