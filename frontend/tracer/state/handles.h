// Traces work on *handles*, which the graph only passes from one operator of a library to the next.
//
// Tensors are handles if any of them is on another device than the CPU, or if a backend wants the operators whole. Then
// all tensors of the region are, so its operators keep their order. `ops/handle_call.h` says how they run.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "frontend/ops/handle_call.h"
#include "frontend/tracer/exits/unwinding.h"
#include "frontend/tracer/state/object.h"

namespace suture {

// A HandlePlan outlives the traces of one region.
struct HandlePlan {
  bool is_for_fx = false;
  bool is_on = is_for_fx;
  std::set<std::string> warnings;
};

class Handles {
 public:
  Handles(Trace& trace, HandlePlan& plan) : trace_(trace), plan_(plan) {}

  HandlePlan& plan() { return plan_; }
  bool are_used() const { return plan_.is_on; }
  // Throws Retrace unless handles are used already.
  void Use();

  Object* New(PyTypeObject* type, Handle handle);

  // Conduct is what the tracer must know of an operator in order to place it.
  struct Conduct {
    bool has_effect = false;  // It draws, orders streams, or writes to memory that may be older than the region.
    // The oldest of the region's own memory that it writes to was made when the graph had this size.
    std::optional<NodeId> writes_memory_of;
    bool reads_host = false;    // It reads memory that an ndarray may share.
    bool changes_host = false;  // It writes to such memory, or waits for work that may do so.
    bool switches_stream = false;
    bool waits = false;  // It waits for a device, and so may raise the error of earlier work, which would not recur.
    bool may_reject_data = false;  // It raises at once if it meets bad data, such as an index out of range.
    bool needs_exit = false;       // Without a side exit, it is a break.
    bool is_precise = false;       // Its side exit must lead to this very instruction.
  };
  // Adds a `call` of the operator with these operands, and returns the numbers that it gives.
  std::vector<Value> AddOperator(std::string name, HandleCall call, const std::vector<Value>& numbers,
                                 const std::vector<DType>& result_dtypes, const Conduct& conduct);

  // A Copy passes a handle to a join variable, if `when` holds.
  struct Copy {
    Register target;
    Register source;
    Value when;
  };
  void AddCopies(const std::vector<Copy>& copies);

  // Returns the step before which the finished trace must end, if it has work that no one region can do safely.
  std::optional<int64_t> FindEnd();

 private:
  // A Separation keeps the operators of some kind out of any region that has other work of some kind.
  class Separation {
   public:
    void NoteOperator(int64_t step, bool is_of_kind, bool follows_other_work);
    // Returns the step that lies between the two, or nullopt if there has been no such operator.
    std::optional<int64_t> Boundary() const;

   private:
    std::optional<int64_t> first_of_kind_;
    int64_t last_before_other_work_ = -1;
  };

  Node CallOf(std::string name, HandleCall call, const std::vector<Value>& numbers, int result_count);
  void NoteForSeparations(const Conduct& conduct);
  bool UsesOutsideArrays(bool only_written);

  Trace& trace_;
  HandlePlan& plan_;
  HandledBlocks tries_;  // These enclose the latest operator.
  bool has_changed_objects_ = false;
  bool has_changed_host_ = false;
  // Operators give up the GIL, so a region that cannot be started again would lose other threads' updates of objects.
  Separation effects_from_objects_;
  // Kernels are moved past calls, so they must not touch memory that an operator may touch too.
  Separation host_changes_from_arrays_;
  Separation host_reads_from_writes_;
};

// Breaks the graph if the object is a handle that may be the same object as another.
void RequireKnownIdentity(Object* object);

}  // namespace suture
