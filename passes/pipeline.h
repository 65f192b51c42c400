// From a graph to a schedule.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ir/graph/graph.h"
#include "ir/schedule/schedule.h"
#include "passes/fusion/tiling.h"

namespace suture {

// What passes work on: a graph, and once it has been fused, its schedule.
struct Module {
  Graph graph;
  std::optional<Schedule> schedule;
  Tiling tiling;

  std::string ToString() const;
};

struct Pass {
  std::string_view name;
  absl::StatusOr<bool> (*run)(Module&);  // True if it changed the module.
};

// Receives the module after each pass, or a line that says it did not change.
using PassLog = std::function<void(const std::string&)>;

// All passes, in the order in which they normally run.
absl::Span<const Pass> Pipeline();

// Verifies the graph after each pass, and names the pass at fault.
absl::Status RunPasses(absl::Span<const Pass> passes, Module& module, const PassLog& log = {});

absl::StatusOr<Schedule> ScheduleGraph(Graph graph, const PassLog& log = {}, const Tiling& tiling = {});

}  // namespace suture
