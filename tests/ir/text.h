// Graphs in tests are written as text.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "gmock/gmock.h"
#include "ir/graph/parser.h"
#include "ir/graph/printer.h"

namespace suture {

// Throws on an error, which fails the test.
inline Graph Parsed(std::string_view text) {
  absl::StatusOr<Graph> graph = ParseGraph(text);
  if (!graph.ok()) throw std::invalid_argument(graph.status().ToString());
  return *std::move(graph);
}

// Matches a printed graph, whatever names, spacing and optional types `text` has.
inline testing::Matcher<std::string> MatchesIr(std::string_view text) { return testing::Eq(ToString(Parsed(text))); }

}  // namespace suture
