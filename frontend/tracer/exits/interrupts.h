// Plans what becomes of a region if a signal handler raises during one of its kernels, as that of Ctrl-C does.
//
// Kernels are fused and reordered, so a run cannot tell which step of the program it is at. It can be abandoned only if
// one exit suits all those steps. Otherwise the region, or the turn of a native loop, is finished first. So if that
// would take long, the region is divided:
//
//   a[:] = heavy(a)
//   self.steps += 1
//   b[:] = heavy(b)
//
// Here the region ends after the first line, since no one exit is right both before and after `self.steps` changes.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "frontend/tracer/exits/unwinding.h"
#include "frontend/tracer/state/object.h"

namespace suture {

class InterruptPlan {
 public:
  explicit InterruptPlan(Trace& trace) : trace_(&trace) {}

  void NoteArrayOperation();
  // The tracer calls this after each instruction. `is_peeling` is as in Flow.
  void NoteStep(const CodeInstruction& done, bool is_peeling);
  // Notes the symbol of a size that depends on data, and the most that it can be.
  void NoteCount(int symbol, const SymInt& at_most) { counts_.emplace_back(symbol, at_most); }
  void NoteLoop() { LoseExitAmidWrites(after_write_); }
  // Notes that the nodes from `first` on are a native loop or a branch on data that writes to outside arrays.
  void NoteUndividedWrites(NodeId first);
  // Restores the plan of a rewind point to which the trace has gone back.
  void Rewind(const InterruptPlan& earlier);

  // Returns the exit to take if nothing has been written yet. There is one only if the program has handlers around
  // array work. A positive number is a side exit to the start of that work, and 0 is the start of the region.
  std::optional<int> exit_before_writes() const { return exit_before_writes_; }
  // Returns the exit to take once outside arrays may be partly written. It applies the earlier writes to objects, and
  // has frames only if there are handlers. It is 0 if there is nothing to do, and nullopt if no exit would be right.
  std::optional<int> exit_amid_writes() const { return exit_amid_writes_; }

  // Returns the step before which the region must end so that Ctrl-C need not wait, if there is one. It guards the
  // sizes on which that depends.
  std::optional<int64_t> FindEnd();
  // Returns whether Ctrl-C would wait for a long turn of a native loop, or for a branch. It guards those sizes too.
  bool MustGiveUpFlow();

 private:
  // A boundary is a step outside native loops and branches, at which the region could therefore end.
  struct Boundary {
    int64_t step;
    NodeId next_node;
    // If a native loop follows, the region must end before this step instead, since the loop can be native only in a
    // region that starts before its iterator is made.
    std::optional<int64_t> step_before_loop;
    bool ends_statement = false;
  };

  void NoteWrite();
  std::optional<int> AddExitAmidWrites();
  void LoseExitAmidWrites(const std::optional<Boundary>& division);
  bool CanAlwaysBeAbandoned();
  std::optional<int64_t> EndAt(const std::optional<Boundary>& boundary) const;
  SymInt WorkFrom(NodeId first, absl::Span<const std::pair<int, SymInt>> counts);
  bool IsLong(const SymInt& work);

  Trace* trace_;
  std::optional<int> exit_before_writes_;
  std::optional<int> exit_amid_writes_ = 0;
  HandledBlocks first_blocks_;  // These blocks enclose the first array operation.
  Objects stored_before_writes_;
  int64_t effects_ = 0;  // This is SideExits::effects at the latest step.
  std::optional<int64_t>
      end_of_statement_;  // This step ends the latest statement with array work, outside peeled turns.
  bool has_array_work_ = false;
  bool has_writes_ = false;
  std::vector<std::pair<int, SymInt>> counts_;
  // Each is work that writes and cannot be divided: a turn of a native loop, or a side of a branch on data.
  std::vector<SymInt> undivided_work_;

  // The region could end just after the latest array operation, or just after the latest write. Each boundary is empty
  // while the prelude is still doing that work, and moves to the end of the statement once the trace gets there.
  std::optional<Boundary> after_array_work_;
  std::optional<Boundary> after_write_;
  std::optional<Boundary> first_write_;
  std::optional<Boundary> last_with_exit_;  // A region that ends here has an exit amid writes.
  std::optional<Boundary> last_in_one_try_;
};

}  // namespace suture
