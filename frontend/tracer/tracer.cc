#include "frontend/tracer/tracer.h"

#include <algorithm>
#include <memory>

#include "absl/strings/str_cat.h"
#include "frontend/tracer/flow/dead_locals.h"
#include "frontend/tracer/flow/frame_readers.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/state/models.h"
#include "frontend/tracer/state/outside_state.h"
#include "frontend/tracer/unread_errors.h"
#include "ir/graph/control_flow.h"
#include "ir/symbolic/shape_record.h"
#include "passes/graph/rewrite.h"
#include "passes/graph/tidy_jumps.h"

namespace suture {
namespace {

using Kind = Ending::Kind;

std::vector<std::string> RootNames(absl::Span<const RealFrame> frames) {
  std::vector<std::string> names;
  for (const RealFrame& frame : frames) {
    const Code& code = *frame.code;
    if (!code.object) {
      names.resize(frame.slots.size());
      names[0] = Describe(frame.slots[0].get());
      continue;
    }
    names.push_back(ToUtf8(code.code()->co_name));
    const std::string prefix = &frame == &frames.back() ? "" : names.back() + ".";
    const std::string line = code.is_hidden ? "" : absl::StrCat(" on line ", frame.instruction().span.line);
    for (int i = 0; i < std::ssize(frame.slots); ++i) {
      names.push_back(i < code.local_count() ? prefix + ToUtf8(code.local_names[i].get())
                                             : absl::StrCat(prefix, "<value ", i - code.local_count() + 1, line, ">"));
    }
  }
  return names;
}

// Returns the top-level package of the frame's function, or an empty string if that is unknown.
std::string PackageOf(const TracedFrame& frame) {
  PyObject* name = PyDict_GetItemString(PyFunction_GET_GLOBALS(ScopeOf(frame.function)->hint.get()), "__name__");
  const std::string module = name != nullptr && PyUnicode_Check(name) ? ToUtf8(name) : "";
  return module.substr(0, module.find('.'));
}

void Tidy(Graph& graph) {
  RemoveDeadNodes(graph);
  TidyJumps(graph);
}

class Tracer {
 public:
  explicit Tracer(const TraceRequest& request) : request_(request), handle_plan_{.is_for_fx = request.is_for_fx} {
    plan_.may_resume = request.may_resume_loops && request.side_exit_generator_maker;
    ForEachRoot(request.frames, [&](PyObject* root) { roots_.push_back(root); });
  }

  TracedRegion Run() {
    for (;;) {
      FindEndWithBestLoops();
      if (!IsRefused() && recorder_->NoteEqualSizes()) FindEndWithBestLoops();
      if ((ending().kind == Kind::kBreak || ending().kind == Kind::kSilent) && !IsRefused()) KeepTemporariesOfLoops();
      while (!IsRefused() && !BuildExit()) RollBack(end_step_, false);
      if (IsRefused()) return std::move(region_);
      if (!protects_writes_ && ExposesWrites()) {
        protects_writes_ = true;
        excuses_break_ = ending().kind != Kind::kBreak;
      } else if (FinishRegion()) {
        ending().is_excused |= excuses_break_ && ending().kind == Kind::kBreak;
        ending().is_division &= ending().kind == Kind::kSilent && trace().step > 0;
        if (ending().kind == Kind::kSilent || ending().is_met_again)
          ending().turns_cut_off = turns_of_whole_trace_ - trace().budget.unrolled_turns;
        return std::move(region_);
      } else {
        inputs_may_alias_ = true;
      }
    }
  }

 private:
  Trace& trace() { return stepper_->trace(); }
  Ending& ending() { return region_.ending; }
  bool forbids_breaks() const { return request_.forbids_breaks && !excuses_break_; }
  bool IsRefused() { return forbids_breaks() && ending().kind == Kind::kBreak; }

  void Restart(bool forget_guards) {
    stepper_.reset();
    if (forget_guards)
      recorder_ = std::make_unique<GuardRecorder>(roots_, RootNames(request_.frames), request_.profile);
    recorder_->LocateGuardsWith([this] { return UserLine(); });

    stepper_ = std::make_unique<Stepper>(
        request_.frames, *recorder_, plan_,
        Stepper::Options{request_.unrolling, inputs_may_alias_, request_.side_exit_generator_maker, forbids_breaks(),
                         request_.kept_depth, handle_plan_});
    if (protects_writes_) trace().exits.ProtectWrites();
  }

  // Returns whether another thread or a signal handler could run between the guards' reads and the exit's writes, with
  // no way to start again or to pause. Skipping an `except` or `finally` clause loses its writes, so that counts too.
  bool ExposesWrites() {
    const std::vector<Node>& nodes = trace().builder().graph().nodes;
    const bool has_dead_end = std::ranges::count(nodes, kNoExit, &Node::exit) != 0;
    // PyTorch gives up the GIL while it makes the tensors of a side exit.
    const auto has_side_exit = [](const Node& node) { return node.exit > 0; };
    const bool may_yield =
        trace().exits.may_yield_gil() || (trace().budget.tensor_calls > 0 && std::ranges::any_of(nodes, has_side_exit));
    if (trace().exits.may_skip_handlers() || std::ranges::any_of(trace().libraries, &ArrayLibrary::NeedsProtectedTrace))
      return true;
    if (trace().interrupts.MustGiveUpFlow()) return true;
    if (!(has_dead_end || may_yield) || !ChangesObjects(trace())) return false;
    const bool can_start_again = CanRestart(trace()) && !HasNativeLoop(trace().builder().graph());
    return has_dead_end || (!can_start_again && HasOtherThreads(trace()));
  }

  bool EndsIn(std::initializer_list<BreakKind> kinds) {
    return ending().kind == Kind::kBreak && std::ranges::count(kinds, ending().cause.kind) != 0;
  }
  bool EndsOnData() {
    return EndsIn({BreakKind::kDataDependentBranch, BreakKind::kDataDependentValue, BreakKind::kDataDependentSize});
  }

  bool EndsForSize() { return EndsIn({BreakKind::kLongLoop, BreakKind::kTooLarge, BreakKind::kControlFlow}); }

  // Keeps a change of plan only if the region then ends neither on data nor for its size.
  void TryInstead(absl::FunctionRef<void()> change) {
    const LoopPlan plan = plan_;
    change();
    FindEnd();
    if (!EndsOnData() && !EndsForSize()) return;
    plan_ = plan;
    FindEnd();
  }

  void FindEndWithBestLoops() {
    FindEnd();
    // Unrolling has not saved these loops from a break, so its path is better left by a side exit.
    while (ending().kind == Kind::kBreak && !hindsight_.lost_loops.empty() && trace().budget.tensor_calls == 0) {
      plan_.left_at_breaks.insert(hindsight_.lost_loops.begin(), hindsight_.lost_loops.end());
      FindEnd();
    }
    if (!stepper_->flow().HasLoop() && plan_.packing.RefuseThoseOfLoops()) FindEnd();
    const bool blames_packing = ending().kind == Kind::kBreak && hindsight_.blames_packing;
    if (blames_packing && !trace().plain_work.has_loop) {
      // Its exit would unpack the containers before any loop had gained by them.
      plan_.packing.is_forbidden = true;
      FindEnd();
    } else if (plan_.packing.packs_any() && (EndsOnData() || blames_packing)) {
      TryInstead([&] { plan_.packing.is_forbidden = true; });
    }
    // What a native loop or a branch computes is data. If that causes a break, the region may do better without them.
    if (EndsOnData() && !hindsight_.short_loops.empty())
      TryInstead([&] { plan_.unrolled.insert(hindsight_.short_loops.begin(), hindsight_.short_loops.end()); });
    if (EndsOnData() && hindsight_.blames_branch && !forbids_breaks()) {
      plan_.breaks_at_branches = true;
      FindEnd();
    }
    if (IsRefused() && hindsight_.refused_break && (EndsOnData() || EndsForSize()))
      ending().cause = *hindsight_.refused_break;
  }

  // Code after the region may read the frame. So this keeps each dead local that costs the region neither a native loop
  // nor any of its length.
  void KeepTemporariesOfLoops() {
    const auto count_loops = [&] { return std::ranges::count(trace().builder().graph().nodes, Op::kLoop, &Node::op); };
    const auto outline = [&] {
      std::vector<const CodeInstruction*> end;
      for (const TracedFrame& frame : trace().frames) end.push_back(&frame.instruction());
      return std::tuple(ending().kind, end, count_loops());
    };
    const auto unbound = UnboundLocals(trace());
    if (unbound.empty() || !MayReachFrameReader(trace())) return;
    const auto before = outline();
    // Each attempt traces every loop again. A group of locals that fails is tried in halves.
    constexpr int64_t kMostLoopsToTrace = 16;
    int64_t attempts = 1 + kMostLoopsToTrace / std::max<int64_t>(count_loops(), 1);
    bool has_failed = false;
    for (std::vector groups = {absl::MakeConstSpan(unbound)}; !groups.empty() && attempts > 0; --attempts) {
      const auto group = groups.back();
      groups.pop_back();
      const auto saved = std::pair(plan_, request_.profile.dead_locals());
      for (const auto& local : group) request_.profile.dead_locals()[local].is_kept = true;
      FindEnd();
      has_failed = outline() != before;
      if (!has_failed) continue;
      std::tie(plan_, request_.profile.dead_locals()) = saved;
      if (group.size() > 1)
        groups.insert(groups.end(), {group.first(group.size() / 2), group.subspan(group.size() / 2)});
    }
    if (has_failed) FindEnd();
  }

  void RunToTheEnd() {
    for (;;) {
      Restart(true);
      try {
        return stepper_->Run(Stepper::kToTheEnd);
      } catch (const Retrace&) {  // The plan has grown.
      } catch (const Stop&) {
        // The turn that the region starts in may need the values of the loop's variables.
        if (!plan_.resumes_any() || stepper_->flow().has_resumed() ||
            !std::exchange(plan_.has_loop_variables_as_data, false))
          throw;
      }
    }
  }

  std::string UserLine() {
    const std::vector<TracedFrame>& frames = trace().frames;
    auto end = frames.end();
    while (end - frames.begin() > FirstOwnFrame() + 1 && (end[-1].code->is_library || end[-1].code->is_hidden)) --end;
    const std::vector<Location> stack = StackOf(absl::MakeConstSpan(frames.data(), end - frames.begin()));
    return stack.empty() ? ""
                         : absl::StrCat(stack.back().filename, ":", stack.back().line, " in ", stack.back().function);
  }

  void FindEnd() {
    region_ = {};
    passed_generator_ = ends_for_library_ = false;
    try {
      RunToTheEnd();
      turns_of_whole_trace_ = trace().budget.unrolled_turns;
    } catch (Stop& stop) {
      turns_of_whole_trace_ = trace().budget.unrolled_turns;
      hindsight_ = stepper_->flow().LookBack();
      ending().kind = stop.kind == Stop::Kind::kBreak   ? Kind::kBreak
                      : stop.kind == Stop::Kind::kError ? Kind::kError
                                                        : Kind::kSilent;
      ending().leads_to_error = stop.kind == Stop::Kind::kError;
      ending().is_excused = stop.is_excused;
      ending().cause = std::move(stop.cause);
      ending().cause.stack = StackOf<TracedFrame>(trace().frames);
      if (const std::string* why = stepper_->flow().policy().WhyRecursionFailed();
          why != nullptr && (EndsOnData() || EndsForSize()))
        absl::StrAppend(&ending().cause.reason, " Its recursion is no native one, because ", *why, ".");
      ExcuseLoopLostToColdCache();
      const bool is_earlier = stop.step >= 0;
      if (is_earlier) ending().cause.stack.clear();
      RollBack(is_earlier ? stop.step : trace().step, is_earlier && stop.kind == Stop::Kind::kBreak);
    }
  }

  // A loop that would be native with a warm cache may break in each turn of this call, through no fault of the program.
  void ExcuseLoopLostToColdCache() {
    const Flow& flow = stepper_->flow();
    if (!flow.has_yielded_to_cold_cache() && !(trace().has_met_cold_cache && flow.is_peeling())) return;
    ending().is_excused |= ending().kind == Kind::kSilent;
    excuses_break_ |= EndsOnData() || EndsIn({BreakKind::kLongLoop, BreakKind::kControlFlow});
  }

  // Replays up to `step`, or further back while the interpreter could not well go on from there.
  void RollBack(int64_t step, bool forget_guards) {
    for (;;) {
      if (forget_guards) RecordGuardsThrough(step);
      Restart(false);
      stepper_->Run(step);
      if (ending().cause.stack.empty()) ending().cause.stack = StackOf<TracedFrame>(trace().frames);
      forget_guards = false;
      const int64_t earlier = Retreat(forget_guards);
      if (earlier == step) return;
      step = earlier;
    }
  }

  // The guards of the instruction itself are kept, since with other operands it might be traceable.
  void RecordGuardsThrough(int64_t step) {
    Restart(true);
    try {
      stepper_->Run(step + 1);
    } catch (const Stop&) {  // The trace stops where it did before.
    }
  }

  int64_t Retreat(bool& forget_guards) {
    if (stepper_->flow().is_active()) return stepper_->flow().first_step();
    const std::vector<TracedFrame>& frames = trace().frames;
    for (const TracedFrame& frame : frames) {
      if (frame.is_fullgraph && ending().kind == Kind::kBreak && !request_.forbids_breaks &&
          !request_.allows_all_breaks) {
        ending().kind = Kind::kSilent;  // The call will raise GraphBreakError.
        return frame.call_step;
      }
      // An exit cannot materialize a running generator, but it can one that is about to be resumed.
      if (frame.generator != nullptr) {
        passed_generator_ = ending().is_met_again = true;
        return frame.call_step;
      }
      // The same goes for a generator that is yet to be made, as when a generator expression gets its first iterator.
      if (frame.code->kind != CodeKind::kFunction && frame.call_step >= 0) return frame.call_step;
    }
    // A call that has outgrown the region without any array work is best left whole to CPython.
    for (size_t i = FirstOwnFrame() + 1; i < frames.size() && IsOutgrown(); ++i) {
      if (frames[i].call_step < 0 || frames[i].array_operations_before != trace().budget.array_operations) continue;
      forget_guards = true;
      ending().cause.stack.clear();
      return frames[i].call_step;
    }
    if (const TracedFrame* callee = ending().kind == Kind::kBreak && !forbids_breaks() ? RecursiveCallee() : nullptr) {
      forget_guards = true;
      if (callee->is_compiled) ending().kind = Kind::kSilent;  // The call will report its own break.
      return callee->call_step;
    }
    if (const TracedFrame* callee = IdleLibraryCallee()) {
      // A break about tensors says more than the callee's name would, and another call may not meet it, so its guards
      // stay. The same goes for a break in the hooks that a dispatch mode has put on the modules.
      const bool is_about_tensors = EndsIn({BreakKind::kTensorKind, BreakKind::kGradient, BreakKind::kTorchMode}) ||
                                    std::ranges::any_of(trace().libraries, &ArrayLibrary::IsObserved);
      // A break that is met again lies further on, and is not the callee's.
      forget_guards = ending().kind == Kind::kBreak && !is_about_tensors && !ending().is_met_again;
      if (forget_guards && !EndsIn({BreakKind::kDeclared, BreakKind::kDisabled})) {
        const Location& inside = ending().cause.stack.back();
        const std::string detail =
            absl::StrCat(" Inside it, at line ", inside.line, " in `", inside.function, "`: ", ending().cause.reason);
        const Object* function = callee->function;
        ending().cause =
            Break::Of(BreakKind::kOpaqueCall,
                      Describe(function->is_new ? callee->code->object.get() : function->hint.get()), detail);
      }
      return callee->call_step;
    }
    // If only the branch of a `suture.cond` has been given up, its sides can still be compiled.
    return protects_writes_ && IsMeantToBranch(*frames.back().code) ? trace().step : trace().UserStep();
  }

  bool IsOutgrown() { return ending().kind == Kind::kBreak && ending().cause.kind == BreakKind::kTooLarge; }

  ptrdiff_t FirstOwnFrame() {
    return std::ranges::find_if(trace().frames, [](const TracedFrame& frame) { return !frame.code->is_hidden; }) -
           trace().frames.begin();
  }

  // Returns the frame of a recursion from which it is better to make a real call, or null. A site is identified by its
  // whole stack, so after a break each inlined level would be compiled anew.
  const TracedFrame* RecursiveCallee() {
    constexpr int kMostLevels = 8;
    absl::flat_hash_map<const Code*, int> levels;
    for (const TracedFrame& frame : trace().frames) {
      // Nested modules pass through the same functions of their library again and again.
      const bool counts = frame.is_compiled || !(frame.code->is_library || frame.code->is_hidden);
      if (++levels[frame.code] > kMostLevels && counts && frame.call_step >= 0) return &frame;
    }
    return nullptr;
  }

  // Returns the outermost call into another package at the top of the stack that has done no array work, or null.
  // CPython runs such a call better.
  const TracedFrame* IdleLibraryCallee() {
    const std::vector<TracedFrame>& frames = trace().frames;
    const auto first = frames.begin() + FirstOwnFrame();
    const TracedFrame* callee = nullptr;
    for (auto frame = frames.end() - 1; frame > first && frame->call_step >= 0; --frame) {
      const bool is_foreign =
          frame->code->is_library && PackageOf(*frame) != PackageOf(*first) && !DecoratesOwnCode(frame->function);
      if (frame->array_operations_before != trace().budget.array_operations || !(is_foreign || frame->code->is_hidden))
        break;
      if (is_foreign) callee = &*frame;
    }
    return callee;
  }

  // Returns false if the region must end earlier, at `end_step_`.
  bool BuildExit() {
    for (const auto& library : trace().libraries) {
      const std::optional<int64_t> step = library->FindEarlierEnd();
      if (!step) continue;
      end_step_ = *step;
      ending() = {.kind = Kind::kSilent};
      ends_for_library_ = true;
      return false;
    }
    if (const std::optional<int64_t> step = trace().handles.FindEnd()) {
      end_step_ = *step;
      ending() = {.kind = Kind::kSilent, .is_division = true};
      return false;
    }
    if (const std::optional<int64_t> step = trace().interrupts.FindEnd()) {
      end_step_ = *step;
      if (ending().kind == Kind::kBreak) {
        ending().is_met_again = true;
      } else {
        ending() = {.kind = Kind::kSilent, .is_excused = ending().kind == Kind::kReturn || ending().is_excused};
      }
      return false;
    }
    if (ending().kind == Kind::kSilent && ending().is_excused) ReportUnfinishedMap();
    ExitBuilder exit(trace(), request_.generator_maker, passed_generator_);
    ending().result = exit.Build(stepper_->result());
    ending().frames = exit.BuildFrames();
    exit.Finish();
    if (exit.obstacle() != nullptr) {
      YieldTo(*exit.obstacle());
      return false;
    }
    recorder_->program().before_autograd = std::move(exit.first_steps());
    recorder_->program().exit = std::move(exit.steps());
    for (const auto& library : trace().libraries) library->FinishExit(region_);
    routes_ = std::move(exit.routes());
    region_.outputs = std::move(exit.arrays());
    region_.side_exits = std::move(trace().exits.all());
    return true;
  }

  // Once the region has ended, such an iterator calls its function uncompiled, which the report must say.
  void ReportUnfinishedMap() {
    Objects live;
    for (const TracedFrame& frame : trace().frames) live.insert(live.end(), frame.slots.begin(), frame.slots.end());
    for (const Object* object : WithNewReferents(std::move(live))) {
      if (object == nullptr || !object->is_new || (object->type != &PyMap_Type && object->type != &PyFilter_Type))
        continue;
      ending().kind = Kind::kBreak;
      ending().cause = Break::Of(BreakKind::kPythonOperation, absl::StrCat("the rest of a `", object->type->tp_name,
                                                                           "` after the region has had to end"));
      ending().cause.stack = StackOf<TracedFrame>(trace().frames);
      excuses_break_ = true;
    }
  }

  void YieldTo(Object& obstacle) {
    end_step_ = obstacle.origin;
    if (end_step_ >= trace().step) throw std::logic_error("an object is older than its origin");
    if (ending().kind == Kind::kReturn) {
      ending().kind = Kind::kBreak;
      ending().cause =
          obstacle.As<Generator>() != nullptr && obstacle.As<Generator>()->state == Generator::State::kSuspended &&
                  !obstacle.only_cpython_can_build
              ? Break::Of(BreakKind::kPythonOperation, "closing a generator that is left inside `try` or `with`")
              : Break::Of(BreakKind::kEscape, absl::StrCat("`", obstacle.type->tp_name, "`"));
      if (const ArrayValue* view = obstacle.As<ArrayValue>(); view != nullptr && view->array.storage->is_tracked)
        ending().cause = Break::Of(BreakKind::kGradient, "a returned view that overlaps itself or another operand");
      if (forbids_breaks()) RollBack(end_step_, false);
    } else if (ending().kind == Kind::kBreak) {
      ending().is_met_again = true;
    } else if (ends_for_library_) {
      // The work from there to the last save is left uncompiled, which the report must say.
      ending().kind = Kind::kBreak;
      ending().cause = Break::Of(BreakKind::kEscape, absl::StrCat("`", obstacle.type->tp_name, "`"));
      excuses_break_ = ending().is_met_again = true;
    } else {
      ending().kind = Kind::kSilent;
    }
  }

  // Completes the region. Returns false if the trace assumed that inputs are disjoint, and they overlap.
  bool FinishRegion() {
    Objects stateful;
    for (Object& object : trace().objects.all()) {
      if (HasState(object)) stateful.push_back(&object);
    }
    GuardPartition(ProgramStep::Kind::kDistinct, stateful,
                   std::ranges::partition(stateful, [](Object* x) { return HasChanged(*x); }).size());

    region_.changes_objects = ChangesObjects(trace());
    region_.can_restart = CanRestart(trace());
    if (stepper_->flow().HasLoop()) region_.exit_to_start = stepper_->exit_to_start();
    region_.exit_before_writes = trace().interrupts.exit_before_writes();
    region_.exit_amid_writes = trace().interrupts.exit_amid_writes();
    region_.warning_sites = std::move(trace().warnings.sites);
    for (const TakenLock& lock : trace().deferred.locks) region_.locks.push_back(trace().reads.RegisterOf(lock.object));

    region_.graph = trace().arrays().Finish(recorder_->shapes());
    Graph infallible = region_.graph;
    const bool has_fallibles = ForgetErrors(infallible);
    region_.illegal_block = WhyIllegal(infallible, request_.tiling, [&](const Condition& condition) {
      return recorder_->shapes().DecideOr(condition, false);
    });
    for (const auto& library : trace().libraries) library->FinishGraph(routes_, region_);
    if (has_fallibles) {
      Tidy(region_.fallible_graph.emplace(region_.graph));
      DecideOnUnreadErrors(trace(), *region_.fallible_graph);
      ForgetErrors(region_.graph);
    }
    if (has_fallibles || trace().builder().has_discarded() ||
        std::ranges::any_of(region_.graph.nodes, IsControl, &Node::op))
      Tidy(region_.graph);
    Objects written;
    Objects only_read;
    for (const Storage* storage : trace().arrays().inputs()) {
      Object* source = trace().values.outside_arrays()[storage->outside_id];
      const bool is_array = source->As<ArrayValue>() != nullptr;
      const Register reg = trace().reads.RegisterOf(source);
      region_.inputs.push_back(
          is_array ? TracedRegion::Input{reg, std::nullopt, recorder_->PatternOf(reg), trace().packer.IsColumn(source)}
                   : TracedRegion::Input{reg, storage->dtype});
      if (is_array) (storage->written ? written : only_read).push_back(source);
    }
    Objects arrays = written;
    arrays.insert(arrays.end(), only_read.begin(), only_read.end());
    std::vector<PyObject*> hints;
    for (Object* array : arrays) hints.push_back(array->hint.get());
    const bool overlaps = MayOverlap(hints, static_cast<int>(written.size()));
    if (overlaps && !inputs_may_alias_) return false;
    GuardPartition(overlaps ? ProgramStep::Kind::kOverlapping : ProgramStep::Kind::kDisjoint, arrays, only_read.size());

    region_.changes_outside = !written.empty() || region_.changes_objects;
    if (!ending().leads_to_error) recorder_->CheckMarks();
    recorder_->FinishGuards();
    region_.shapes = RecordShapes(recorder_->shapes());
    region_.program = std::move(recorder_->program());
    region_.plain_work = trace().plain_work;
    region_.tensor_calls = trace().budget.tensor_calls;
    region_.warnings.assign(handle_plan_.warnings.begin(), handle_plan_.warnings.end());
    return true;
  }

  // Guards a relation between the changed objects and all others. The last `unchanged` of `objects` are not changed.
  void GuardPartition(ProgramStep::Kind kind, const Objects& objects, size_t unchanged) {
    if (objects.size() < 2 || unchanged == objects.size()) return;
    GuardRecorder::Operands registers;
    for (Object* object : objects) registers.push_back(trace().reads.RegisterOf(object));
    recorder_->GuardRelation(kind, registers, static_cast<int>(objects.size() - unchanged));
  }

  const TraceRequest& request_;
  std::vector<PyObject*> roots_;
  bool inputs_may_alias_ = false;
  bool protects_writes_ = false;
  bool ends_for_library_ = false;
  bool excuses_break_ = false;     // The break is suture's doing, so `fullgraph` allows it.
  bool passed_generator_ = false;  // The end was first met inside a generator.
  int64_t end_step_ = 0;
  int64_t turns_of_whole_trace_ = 0;  // The trace had unrolled this many turns before it was rolled back.
  LoopPlan plan_;
  HandlePlan handle_plan_;
  Flow::Hindsight hindsight_;
  std::unique_ptr<GuardRecorder> recorder_;
  std::unique_ptr<Stepper> stepper_;
  TracedRegion region_;
  std::vector<ViewRoute> routes_;
};

}  // namespace

TracedRegion TraceRegion(const TraceRequest& request) {
  ModelNewLibraries();
  try {
    return Tracer(request).Run();
  } catch (const Stop&) {
    // A replay has gone another way, as it does if another thread has just changed what the trace has read.
    return Tracer(request).Run();
  }
}

}  // namespace suture
