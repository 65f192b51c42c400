// Joins the outputs of a region to PyTorch's autograd, and serves the nodes when it calls them back.
//
// The nodes themselves are in `_torch/autograd.py`. They may outlive the region, so this needs nothing of it.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/reports/journal.h"
#include "frontend/tracer/tracer.h"
#include "passes/autodiff/differentiation.h"
#include "runtime/executable.h"

namespace suture {

class Autograd {
 public:
  // `on_replay` is told why PyTorch has had to compute a gradient itself.
  using OnReplay = std::function<void(const std::string&)>;
  // The Python object that owns a new Autograd.
  static Ref Plan(const TracedRegion& region, const Settings& settings, std::shared_ptr<RegionRecord> record,
                  OnReplay on_replay);
  // Call once the graph has run. Throws PythonError.
  static void Attach(PyObject* plan, const TracedRegion& region, Registers& registers);
  // This is `_core.ask_autograd`, which throws PythonError. A request has its name, the plan's capsule, the symbols,
  // and:
  //   "run":                             the piece, the gradients of its results, and the tensors that it has saved
  //   "replay", "differentiable_replay": the piece, the gradients of its results, and the cause
  //   "repeat":                          the inputs of the forward graph, which is run once more for its outputs
  //   "forward_replay":                  nothing
  //   "library_call":                    a `call` node of the forward graph, and its operands; false if it fails
  static Ref Answer(absl::Span<PyObject* const> request);

 private:
  using Seeds = std::vector<Seed>;
  struct Compiled {
    Backward backward;
    std::shared_ptr<const Executable> executable;  // Null for the reference backend.
  };

  Autograd() = default;
  std::shared_ptr<const Compiled> CompiledFor(int piece, const Seeds& seeds, SymbolValues symbols);
  Ref Run(int piece, const Seeds& seeds, std::vector<int64_t> symbols, absl::Span<PyObject* const> operands);
  Ref Repeat(std::vector<int64_t> symbols, absl::Span<PyObject* const> inputs);

  std::shared_ptr<const Differentiation> gradients_;
  std::vector<bool> is_number_;                // This has an entry for each input of the forward graph.
  std::shared_ptr<const Executable> forward_;  // It is compiled when it is first repeated.
  CodeOptions code_;
  bool is_native_ = true;
  std::shared_ptr<RegionRecord> record_;
  OnReplay on_replay_;
  absl::flat_hash_map<std::pair<int, Seeds>, std::vector<std::shared_ptr<const Compiled>>> compiled_;
};

}  // namespace suture
