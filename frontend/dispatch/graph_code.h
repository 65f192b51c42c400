// Holds a graph that is ready to run, as machine code or in the reference evaluator.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "frontend/settings.h"
#include "runtime/executable.h"

namespace suture {

// These are the addresses of the first element of each input of a graph, and then of each output.
using Addresses = absl::InlinedVector<void*, 16>;

class GraphCode {
 public:
  // Without `options`, the reference evaluator runs the graph. Throws as CompileToMachineCode does.
  GraphCode(std::shared_ptr<const Graph> graph, const std::optional<CodeOptions>& options);

  const Graph& graph() const { return *graph_; }
  // Returns the code that suits all sizes, or null if the reference evaluator runs the graph.
  const Executable* executable() const { return general_.get(); }
  const Executable& ExecutableFor(SymbolValues symbols) const;
  bool is_from_disk() const;

  RunStatus Run(absl::Span<void* const> addresses, SymbolValues symbols, Host& host = Host::None()) const {
    return general_ != nullptr ? ExecutableFor(symbols).Run(addresses, symbols, host)
                               : Evaluate(*graph_, addresses, symbols, host);
  }

 private:
  std::shared_ptr<const Graph> graph_;
  std::shared_ptr<const Executable> general_;
  std::shared_ptr<const Executable> specialized_;  // It serves while `short_axes_` are as they were traced.
  std::vector<int> short_axes_;
};

}  // namespace suture
