// Declares the list of passes that turn a graph into a schedule, and the runner that dumps and verifies after each.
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

// Passes work on the graph until it has been fused, and then on its schedule, for which the graph still has the
// symbols.
struct Module {
  Graph graph;
  std::optional<Schedule> schedule;
  Tiling tiling;

  std::string ToString() const;
};

// Reads the text of a graph or of a schedule.
absl::StatusOr<Module> ParseModule(std::string_view text);

struct Pass {
  std::string_view name;
  absl::StatusOr<bool> (*run)(Module&);  // It returns true if it changed the module.
};

// Receives the module after each pass, or a line that says it did not change.
using PassLog = std::function<void(const std::string&)>;

// Returns all passes, in the order in which they normally run.
absl::Span<const Pass> Pipeline();

// Verifies the graph or schedule after each pass, and names the pass at fault.
absl::Status RunPasses(absl::Span<const Pass> passes, Module& module, const PassLog& log = {});

absl::StatusOr<Schedule> ScheduleGraph(Graph graph, const PassLog& log = {}, const Tiling& tiling = {});

}  // namespace suture
