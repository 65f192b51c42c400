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
  // `on_replay` is told why a backward graph had to be replayed with PyTorch's own operators.
  using OnReplay = std::function<void(const std::string&)>;
  // Returns the Python object that owns a new Autograd.
  static Ref Plan(const TracedRegion& region, const Settings& settings, std::shared_ptr<RegionRecord> record,
                  OnReplay on_replay);
  // Gives the outputs their autograd nodes, once the graph has run. Throws PythonError.
  static void Attach(PyObject* plan, const TracedRegion& region, Registers& registers);

  // The nodes call the rest, as methods of `_core.Autograd`. Each takes the values that the symbols had in the forward
  // run, and throws PythonError.
  using Operands = absl::Span<PyObject* const>;
  // Runs the backward graph of a piece. The operands are the gradients of its results, and then its saved tensors.
  Ref Run(std::vector<int64_t> symbols, int piece, Operands operands);
  // Describes that graph as PyTorch's operators, for `_torch/replay.py`. `cause` says why it cannot run natively.
  Ref Replay(const std::vector<int64_t>& symbols, int piece, Operands gradients, const std::string& cause,
             bool is_differentiable);
  // Runs the forward graph once more, and returns its outputs.
  Ref Repeat(std::vector<int64_t> symbols, Operands inputs);
  Ref ReplayForward(const std::vector<int64_t>& symbols) const;
  // Repeats one `call` node of the forward graph, and returns False if it fails.
  Ref RepeatCall(NodeId node, Operands operands) const;

 private:
  using Seeds = std::vector<Seed>;
  struct Compiled {
    Backward backward;
    std::shared_ptr<const Executable> executable;  // It is null for the reference backend.
  };

  Autograd() = default;
  std::shared_ptr<const Compiled> CompiledFor(int piece, const Seeds& seeds, SymbolValues symbols);
  Seeds SeedsOf(int piece, Operands gradients) const;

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
