#include "frontend/dispatch/graph_code.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "frontend/dispatch/machine_code.h"
#include "ir/graph/verifier.h"
#include "passes/graph/specialize.h"

namespace suture {

GraphCode::GraphCode(std::shared_ptr<const Graph> graph, const std::optional<CodeOptions>& options)
    : graph_(std::move(graph)) {
  if (!options) {
    if (const absl::Status status = Verify(*graph_); !status.ok())
      throw std::runtime_error(std::string(status.message()));
    return;
  }
  general_ = CompileToMachineCode(*graph_, *options);
  short_axes_ = ShortAxisSymbols(*graph_);
  if (!short_axes_.empty()) specialized_ = CompileToMachineCode(Specialize(*graph_, short_axes_), *options);
}

const Executable& GraphCode::ExecutableFor(SymbolValues symbols) const {
  const auto is_as_traced = [&](int symbol) { return symbols[symbol] == graph_->symbol_hints[symbol]; };
  return specialized_ != nullptr && std::ranges::all_of(short_axes_, is_as_traced) ? *specialized_ : *general_;
}

bool GraphCode::is_from_disk() const {
  return general_ != nullptr && general_->is_from_disk() && (specialized_ == nullptr || specialized_->is_from_disk());
}

}  // namespace suture
