#pragma once

#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "ir/graph/verifier.h"
#include "tests/ir/text.h"

namespace suture {

// The graph after `pass`, which must leave it valid and say truthfully whether it changed it.
inline std::string RunPass(bool (*pass)(Graph&), std::string_view text) {
  Graph graph = Parsed(text);
  const std::string before = ToString(graph);
  const bool changed = pass(graph);
  EXPECT_EQ(Verify(graph), absl::OkStatus());
  EXPECT_EQ(changed, ToString(graph) != before);
  return ToString(graph);
}

}  // namespace suture
