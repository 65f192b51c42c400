// Gives the checks, polls and library calls of a graph their side exits, through which a run deoptimizes.
//
// Until something outside has been written, a failed check can have the interpreter repeat the region from its start.
// After that it needs a snapshot, from which the interpreter repeats the current instruction. So a check must come
// before the writes of its instruction.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "frontend/tracer/exits/exit.h"
#include "frontend/tracer/state/path_facts.h"
#include "frontend/tracer/state/traced_frame.h"

namespace suture {

class Trace;

class SideExits {
 public:
  // Without a `generator_maker`, the only side exit is to the region's start.
  SideExits(Trace& trace, std::optional<GeneratorMaker> generator_maker)
      : trace_(trace), generator_maker_(generator_maker) {}

  // Remembers the slots of the top frame, so that an exit can repeat the instruction that begins now.
  void BeginStep();
  // Restores the slots of the top frame to what they were at BeginStep.
  void UndoStep();

  // Adds a check that takes a side exit unless a bool of rank 0 holds. Each deferred ShapeEnv::Expect comes here too.
  void Check(Value condition, bool may_wait = false);
  // Adds a `check`, `poll` or `call`, after giving it a side exit. That may go back to an earlier instruction, unless
  // `is_precise`.
  void AddWithExit(Node node, bool is_precise = false);
  // Ends the path with a side exit to the current instruction. Returns false if the interpreter could not go on there.
  bool Leave(SideExit::Cause cause);
  // These are the halves of AddWithExit, for a caller that can do without an exit. PrepareExit returns whether there is
  // one that is right whatever the trace goes on to do.
  bool PrepareExit(bool is_precise);
  void AddWithPreparedExit(Node node);
  [[noreturn]] static void BreakForWantOfExit();
  // Adds a side exit to the start of the current step, and returns its number. It returns nullopt if the exit would
  // need a value from the graph, or cannot be built.
  std::optional<int> AddExitToThisStep();
  // Works like AddExitToThisStep, for an exit that has `others` as its frames, which may be none.
  std::optional<int> AddExitWithFrames(std::vector<TracedFrame> others);
  std::vector<SideExit>& all() { return side_exits_; }
  // Returns whether a custom backend will call the graph, with nothing but its inputs.
  bool stands_alone() const { return !generator_maker_; }

  // After StartCounting, each side exit tells how many instructions the turns of native loops have stood for. The
  // back-off needs that of a region which may be entered again and again.
  void StartCounting();
  void CountInstructions(int64_t count);

  // Notes that the graph has done something that must not be repeated, such as a random draw.
  void NoteEffect();
  bool can_restart() const;
  // Returns the number of writes to outside arrays and of random draws.
  int64_t effects() const;
  int64_t graph_effects = 0;  // This counts the random draws and the writes to outside tensors.
  int64_t restarts_in_loops() const { return restarts_in_loops_; }

  // Returns whether the graph has a library call that may release the GIL.
  bool may_yield_gil() const { return may_yield_gil_; }
  // Returns whether a loop without a side exit lies inside a `try`, whose handlers Ctrl-C would therefore skip.
  bool may_skip_handlers() const { return may_skip_handlers_; }
  // Makes a loop without a side exit end the region, and also a call that may release the GIL if there are other
  // threads. The tracer asks for this when a first trace could have lost buffered writes to a thread or a signal.
  void ProtectWrites() { protects_writes_ = true; }
  bool protects_writes() const { return protects_writes_; }
  // Ends the region for that purpose, or gives up the native loop or branch. `why` must be a literal.
  [[noreturn]] void StopToProtectWrites(const char* why);
  // Returns null unless StopToProtectWrites has given up a native loop.
  const char* why_loop_was_given_up() const { return why_loop_was_given_up_; }

 private:
  void Attach(Node& node);
  bool NeedsSnapshot(bool is_precise) const;
  bool RenewSnapshot(bool is_precise);
  bool IsValid(const Snapshot& snapshot);
  std::shared_ptr<const Snapshot> TakeSnapshot();

  Trace& trace_;
  std::optional<GeneratorMaker> generator_maker_;
  std::vector<SideExit> side_exits_;
  std::vector<Register> side_exit_registers_;  // All exits share these, since only one is taken.
  decltype(TracedFrame::slots) slots_before_step_;
  std::optional<Value> instructions_;  // This is an `alloc`.
  int64_t restarts_in_loops_ = 0;
  bool has_effects_ = false;
  bool may_yield_gil_ = false;
  bool may_skip_handlers_ = false;
  bool protects_writes_ = false;
  const char* why_loop_was_given_up_ = nullptr;
};

}  // namespace suture
