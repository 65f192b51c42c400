// Holds the state of one trace, divided into parts that each have one job.
//
// Nothing here runs user code or changes a real object. Every answer that could differ on another call adds the guard
// that makes it hold.
#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "frontend/tracer/exits/interrupts.h"
#include "frontend/tracer/packed/packer.h"
#include "frontend/tracer/state/array_library.h"
#include "frontend/tracer/state/budget.h"
#include "frontend/tracer/state/constant_folder.h"
#include "frontend/tracer/state/deferred_effects.h"
#include "frontend/tracer/state/graph_values.h"
#include "frontend/tracer/state/handles.h"
#include "frontend/tracer/state/object_table.h"
#include "frontend/tracer/state/outside_reads.h"
#include "frontend/tracer/state/path_facts.h"
#include "frontend/tracer/state/questions.h"
#include "frontend/tracer/state/side_exits.h"
#include "frontend/tracer/state/stops.h"
#include "frontend/tracer/state/traced_frame.h"
#include "frontend/tracer/state/warning_site.h"

namespace suture {

class CallStack;
class GuardRecorder;

class Trace {
 public:
  // Without a `generator_maker`, the only side exit is to the region's start.
  Trace(GuardRecorder& recorder, bool inputs_may_alias, std::optional<GeneratorMaker> generator_maker,
        HandlePlan& handle_plan, PackingPlan& packing_plan);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  // A trace has two products: the guards, with their ShapeEnv, and the graph.
  GuardRecorder& recorder() { return recorder_; }
  ShapeEnv& shapes();
  ArrayBuilder& arrays() { return arrays_; }
  Builder& builder() { return arrays_.builder(); }

  // The tracer calls this before each instruction.
  void BeginStep();
  // Returns the step at which the user's current instruction began, since a region is not worth ending in the prelude.
  int64_t UserStep() const;
  // Returns the truth of a bool of rank 0. It throws Fork until the current path has an answer.
  bool Branch(Value condition);
  // Counts an operation that makes no array, such as a store. GraphValues::NewArray counts the others.
  void CountArrayOperation();
  int64_t effort() const { return step + budget.extra_instructions; }

 private:
  GuardRecorder& recorder_;
  ArrayBuilder arrays_;
  size_t answers_used_ = 0;

 public:
  ObjectTable objects{*this};
  OutsideReads reads{*this};
  ConstantFolder folder{*this};
  GraphValues values{*this};
  SideExits exits;
  Handles handles;
  Packer packer;
  InterruptPlan interrupts{*this};
  DeferredEffects deferred;
  Budget budget;
  PathFacts path;
  WarningSites warnings;
  const ArrayLibraries libraries;

  // The rest says where the trace is in the program.
  std::vector<TracedFrame> frames;
  PlainWork plain_work;
  int64_t step = 0;                   // This many instructions have been traced. A *step* is such a count.
  Object* handled = nullptr;          // This is the exception being handled, or None. It is null until first needed.
  Object* handled_outside = nullptr;  // This one was being handled when the region started.
  bool is_resumed = false;            // The region starts after a break or `yield`.
  bool has_fullgraph_limits = false;  // A break would be an error, so the tracer spares no effort to avoid one.
  bool is_forked = false;             // Other paths are waiting, or the current one is inside a native loop.
  bool is_in_loop = false;
  std::vector<CallStack*> call_stacks;  // These are the open recursions, outermost first.
  // A path has been left to the interpreter because a library's cache has no entry yet. That may cost a loop its
  // native form for this call, so `fullgraph` allows the break.
  bool has_met_cold_cache = false;
  // Only the peeled last turn of an open loop needs to keep these locals, since it assigns them again. Each pair is the
  // index of a frame and that of its local.
  std::vector<std::pair<size_t, size_t>> left_to_last_turn;
};

}  // namespace suture
