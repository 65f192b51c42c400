// Traces one region, from a stack of real frames to a return or a graph break.
//
// Tracing has no side effects and is repeatable. So to end a region at an earlier instruction, the tracer replays it up
// to there, and needs no undo log.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontend/guards/guard_recorder.h"
#include "frontend/tracer/exits/exit_builder.h"
#include "frontend/tracer/stepper.h"
#include "ir/graph/graph.h"
#include "passes/fusion/tiling.h"

namespace suture {

class Differentiation;
struct ShapeRecord;

struct TraceRequest {
  absl::Span<const RealFrame> frames;
  Profile& profile;
  Unrolling unrolling;
  bool forbids_breaks;  // A break is then reported where it is met, and nothing else of the result is filled in.
  bool allows_all_breaks;
  GeneratorMaker generator_maker;
  // Side exits use this maker. Without it they go only to the region's start, as those of a custom backend must.
  std::optional<GeneratorMaker> side_exit_generator_maker;
  Tiling tiling;
  bool may_resume_loops = false;  // No iterator of the frames is shared: see resumption.h.
  size_t kept_depth = 0;          // The program holds frame objects for this many frames, counted from the outermost.
  bool is_for_fx = false;         // A backend wants PyTorch's operators whole, whatever their device.
};

// Describes how a region ends and what the interpreter does next.
struct Ending {
  enum class Kind : uint8_t {
    kReturn,
    kBreak,
    kError,   // The next instruction should raise. If it does not, that is a break.
    kSilent,  // The interpreter must step in, for a reason that is reported elsewhere or is no break.
  };
  Kind kind = Kind::kReturn;
  bool leads_to_error = false;
  bool is_met_again = false;  // The region ends before the break, so a later one is likely to count it too.
  // The ending is *excused*: it only protects writes or drops objects in time, so `fullgraph` allows the breaks that
  // follow from it.
  bool is_excused = false;
  bool is_division = false;  // The region ends only to keep two kinds of work apart, so the next can start right there.
  // The trace had unrolled this many turns of loops beyond the end. If the end lies in such a loop, each later turn is
  // a region of its own, and may need a variant of its own.
  int64_t turns_cut_off = 0;
  Break cause;
  Register result = kNoRegister;
  std::vector<Frame<Register>> frames;
};

struct TracedRegion {
  struct Input {
    Register source;
    std::optional<DType> number;  // A number has this dtype, and an array has none.
    int pattern = -1;             // An array is guarded by this entry of GuardProgram::arrays.
    bool is_column = false;       // The guards make the array afresh from the items of a container.
  };

  // A route is a view that the autograd nodes use in place of a port (see view_links.h). They make it, rather than the
  // exit.
  struct Route {
    int port;
    ProgramStep view;
  };

  GuardProgram program;
  Graph graph;
  std::shared_ptr<const ShapeRecord> shapes;  // This is null if the region has no symbols.
  std::vector<Input> inputs;
  std::vector<ExitArray> outputs;
  std::vector<SideExit> side_exits;  // Exit number 1 is the first, since 0 means the region's start.
  Ending ending;
  std::shared_ptr<const Differentiation> gradients;  // This is null unless an output needs a gradient.
  std::vector<Route> routes;
  std::vector<Register> locks;
  std::optional<std::string> illegal_block;  // This says why the block size that the user asked for is illegal here.
  std::vector<std::string> warnings;         // Each describes a race in the program.
  std::vector<WarningSite> warning_sites;
  std::optional<Graph> fallible_graph;  // This is `graph` with its `fallible` nodes, if it has had any.
  bool changes_outside = false;
  bool changes_objects = false;      // The exit writes to Python objects that are older than the region.
  bool can_restart = false;          // The graph does nothing that must not be repeated.
  bool saves_under_handler = false;  // Eager would save a tensor for autograd inside a `try` or a `with`.
  // A region with a native loop takes this exit in place of exit 0, so that the loop can be resumed after it.
  std::optional<int> exit_to_start;
  // InterruptPlan explains the next two exits.
  std::optional<int> exit_before_writes;
  std::optional<int> exit_amid_writes;
  int64_t tensor_calls = 0;
  PlainWork plain_work;
};

// Throws PythonError if a signal handler raises.
TracedRegion TraceRegion(const TraceRequest& request);

}  // namespace suture
