// Gives NumPy's floating-point warnings for a region, at next to no cost to a run that has no errors.
//
// The *usual* code only sets the processor's status flags, whereas *thorough* code tests each operation. If a run sets
// a status flag, thorough code repeats it on copies to find which sites had errors, and then takes over for as long as
// one of them may give a new warning. A run that overwrites its own operands can be repeated only if they were saved
// first. Where saving would cost more than testing every operation, the thorough code is the usual code.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/dispatch/graph_code.h"
#include "frontend/dispatch/python_host.h"
#include "frontend/dispatch/saved_inputs.h"
#include "frontend/ops/warning_filters.h"
#include "frontend/tracer/tracer.h"
#include "runtime/float_status.h"

namespace suture {

class FloatWarnings {
 public:
  // `plain` is the region's graph. Without `options`, the reference evaluator runs it. Throws as GraphCode does.
  FloatWarnings(TracedRegion& region, const std::shared_ptr<const Graph>& plain, std::optional<CodeOptions> options);

  const GraphCode& usual_code() const { return usual_->code; }

  // This is the fast path for short runs that write only their outputs. Such a run can simply be repeated if a status
  // flag is set afterwards, whether by it or by earlier code. Returns false if a Run is needed.
  bool TryPlainRun(absl::Span<void* const> addresses, SymbolValues symbols, RunStatus& status) {
    if (!written_.empty() || !usual_->flags.empty() || thorough_runs_left_ > 0) return false;
    if (wary_runs_left_ > 0) {
      --wary_runs_left_;
      return false;
    }
    status = usual_->code.Run(addresses, symbols);
    if (ReadFloatStatus() == 0) return true;
    wary_runs_left_ = kWaryRuns;
    return false;
  }

  class Run;

 private:
  struct WatchedCode {
    GraphCode code;
    std::vector<WatchedGraph::Flag> flags;
    size_t first_output_flag = 0;
    bool has_watches = false;
    std::vector<int> uncovered_sites;
  };

  std::shared_ptr<const WatchedCode> CompileWatched(Coverage coverage) const;
  const WatchedCode& ThoroughCode();
  bool IsCheapToRepeat(const Graph& graph) const;

  static constexpr int kWaryRuns = 64;

  std::vector<WarningSite> sites_;
  std::vector<bool> repeats_;  // This says for each site whether one run may reach it several times.
  std::optional<Graph> fallible_graph_;
  std::optional<CodeOptions> options_;
  std::vector<WrittenInput> written_;
  bool has_loop_ = false;
  bool can_undo_effects_ = true;
  std::shared_ptr<const WatchedCode> usual_;
  std::shared_ptr<const WatchedCode> thorough_;  // It is compiled when first needed.
  int thorough_runs_left_ = 0;
  int wary_runs_left_ = 0;    // This many runs skip TryPlainRun, since its last run had to be repeated.
  double saving_excess_ = 0;  // Saving inputs has lately taken this many seconds more than its share of the runs.
  // This maps a site and an error to the WarningEpoch in which their warning was shown for good, or found to be
  // ignored.
  absl::flat_hash_map<std::pair<int, FloatError>, int64_t> settled_;
};

// A Run is one watched run of the graph. Its methods throw PythonError, and give up the GIL only where the graph itself
// may.
class FloatWarnings::Run {
 public:
  // Appends the addresses of the code's error flags to `addresses`.
  Run(FloatWarnings& warnings, Addresses& addresses, SymbolValues symbols);

  const GraphCode& code() const { return code_->code; }
  SymbolValues symbols() const { return symbols_; }

  // Returns whether the run must be left to NumPy, since a warning might raise after a write that cannot be undone.
  bool needs_numpy() const { return needs_numpy_; }
  bool has_saved_elements() const { return stored_elements_.has_value(); }
  // The caller issues these once the exit has made its writes, since showing one may let other threads run.
  std::vector<RuntimeWarning> TakeWarnings() { return std::move(due_); }

  // Collects the warnings once the graph has ended, or has taken an exit that keeps its work. `host` may be null.
  // Returns false if NumPy must give the warnings: the run has then been undone, and the interpreter is to repeat it.
  bool Finish(Registers& registers, const PythonHost* host) {
    const FloatStatus status = ReadFloatStatus();
    const bool is_quiet = status == 0 && flags_.empty() && (host == nullptr || host->library_warnings().empty());
    return (is_quiet && saving_seconds_ == 0 && warnings_.thorough_runs_left_ == 0) || Examine(status, registers, host);
  }

 private:
  struct Hit {
    int site;
    FloatError error;
    RuntimeWarning warning;

    auto operator<=>(const Hit&) const = default;
  };

  void PrepareToUndo();
  void PrepareToRepeat();
  void Use(const WatchedCode& code, Addresses& addresses);
  bool Examine(FloatStatus status, Registers& registers, const PythonHost* host);
  bool IsUnreported(int site, FloatError error);
  bool MayHideUnreported(FloatStatus status);
  void RepeatThoroughly(Registers& registers, const PythonHost* host);
  bool RunAside(const WatchedCode& code, absl::Span<const SavedArray> copies, Registers& registers,
                const PythonHost* host);
  bool Undo(Registers& registers, const PythonHost* host);
  std::vector<Hit> FindUnreported(const PythonHost* host);
  bool CanUndo() const;
  bool Report(const std::vector<Hit>& hits, Registers& registers, const PythonHost* host);

  FloatWarnings& warnings_;
  const Addresses& addresses_;
  ptrdiff_t given_addresses_;  // The addresses of the flags come after these.
  const WatchedCode* code_;
  SymbolValues given_symbols_;
  SymbolValues symbols_;
  absl::InlinedVector<int64_t, 8> symbols_with_table_;
  absl::InlinedVector<uint8_t, 48> flags_;
  std::vector<SavedArray> read_inputs_;  // Each is a written input that is also read, as it was before the run.
  std::optional<StoredElements> stored_elements_;
  bool needs_numpy_ = false;
  std::vector<RuntimeWarning> due_;
  FloatErrors warned_ = 0;        // The `np.errstate` around the region warns of these errors.
  std::optional<int64_t> epoch_;  // The WarningEpoch is read only when it is needed.
  double saved_at_ = 0;
  double saving_seconds_ = 0;
};

}  // namespace suture
