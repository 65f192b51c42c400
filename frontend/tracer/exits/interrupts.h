// Plans what becomes of a region if a signal handler raises during one of its kernels, as that of Ctrl-C does.
//
// Kernels are fused and reordered, so a run cannot tell which step of the program it is at. It can be abandoned only if
// one exit suits all those steps. Otherwise the region, or the turn of a native loop, is finished first. So if that
// would take long, the region is divided:
//
//   a[:] = heavy(a)     The region ends after this write,
//   self.steps += 1     since only this one
//   b[:] = heavy(b)     must come before the next.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "frontend/tracer/exits/unwinding.h"
#include "frontend/tracer/state/object.h"

namespace suture {

class InterruptPlan {
 public:
  explicit InterruptPlan(Trace& trace) : trace_(&trace) {}

  void NoteArrayOperation();
  // The tracer calls this after each instruction.
  void NoteStep(const CodeInstruction& done);
  void NoteLoop() { LoseExitAmidWrites(after_write_); }
  // Notes that the nodes from `first` on are a native loop whose turns write to outside arrays.
  void NoteWritingLoop(NodeId first);
  // Restores the plan of a checkpoint to which the trace has gone back.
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
  // Returns whether Ctrl-C would wait for a long turn of a native loop. It guards those sizes too.
  bool MustGiveUpLoop();

 private:
  // A step outside native loops and branches, at which the region could therefore end.
  struct Boundary {
    int64_t step;
    NodeId next_node;
    bool is_in_unrolled_loop;
    bool ends_statement = false;
  };

  Boundary BoundaryAt(int64_t step, const CodeInstruction& instruction) const;
  void NoteWrite();
  std::optional<int> AddExitAmidWrites();
  void LoseExitAmidWrites(const std::optional<Boundary>& division);
  bool CanAlwaysBeAbandoned();
  bool CanEndAt(const Boundary& boundary, bool has_writes) const;
  SymInt WorkFrom(NodeId first);
  bool IsLong(const SymInt& work);

  Trace* trace_;
  std::optional<int> exit_before_writes_;
  std::optional<int> exit_amid_writes_ = 0;
  Blocks first_blocks_;  // These blocks enclose the first array operation.
  Objects stored_before_writes_;
  int64_t effects_ = 0;  // This is SideExits::effects at the latest step.
  bool has_array_work_ = false;
  bool has_writes_ = false;
  bool writes_in_unrolled_loop_ = false;
  std::vector<SymInt> writing_turns_;  // Each is the work of one turn of a native loop that writes.

  // The region could end just after the latest array operation, or just after the latest write. Each boundary is empty
  // while the prelude is still doing that work, and moves to the end of the statement once the trace gets there.
  std::optional<Boundary> after_array_work_;
  std::optional<Boundary> after_write_;
  std::optional<Boundary> first_write_;
  std::optional<Boundary> last_with_exit_;  // A region that ends here has an exit amid writes.
  std::optional<Boundary> last_in_one_try_;
};

}  // namespace suture
