#include "frontend/tracer/flow/joins.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace suture {

using Fit = JoinVariable::Fit;

namespace {

constexpr double kMostCyclesWithoutPoll = 3e8;

// Returns whether it matters which places alias the object. It does not for numbers, which may be equal by chance.
bool HasIdentity(Object* object) {
  const ArrayValue* array = object != nullptr ? object->As<ArrayValue>() : nullptr;
  return array != nullptr ? !array->is_scalar : object != nullptr && object->is_new && !object->is_data();
}

// Two paths differ in structure. This throws Retrace if packing a container might mend that.
void AskToPack(Trace& trace, const Path& a, const Path& b) {
  for (const auto& [larger, smaller] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    larger->Restore(trace);
    for (Object* container : larger->Outgrowing(*smaller)) trace.packer.Ask(container);
  }
}

}  // namespace

void SharedSlots::Find(std::map<size_t, JoinVariable>& join_variables,
                       absl::FunctionRef<bool(size_t, size_t)> hold_same) {
  for (auto first = join_variables.begin(); first != join_variables.end(); ++first) {
    for (auto other = std::next(first); other != join_variables.end();) {
      if (hold_same(first->first, other->first)) leaders_[other->first] = first->first;
      other = leaders_.contains(other->first) ? join_variables.erase(other) : std::next(other);
    }
  }
}

int SharedSlots::PlaceCount(size_t place) const {
  return 1 +
         static_cast<int>(std::ranges::count_if(leaders_, [&](const auto& sharer) { return sharer.second == place; }));
}

void SharedSlots::Copy(const Places& places) const {
  for (const auto [place, leader] : leaders_) *places[place] = *places[leader];
}

bool Join(Trace& trace, absl::Span<const Parked* const> paths) {
  Builder& builder = trace.builder();
  Path joined = paths[0]->path;
  for (const Parked* other : paths.subspan(1)) joined.Absorb(other->path);
  const Places places = joined.places();
  std::vector<std::vector<std::optional<Object*>>> contents;
  std::map<size_t, JoinVariable> join_variables;
  for (const Parked* parked : paths) {
    std::optional<std::vector<std::optional<Object*>>> aligned = joined.Align(parked->path);
    if (!aligned) {
      AskToPack(trace, joined, parked->path);
      return false;
    }
    for (size_t i = 0; i < places.size(); ++i) {
      if ((*aligned)[i] && !IsSame(*(*aligned)[i], *places[i])) join_variables.try_emplace(i);
    }
    contents.push_back(*std::move(aligned));
  }
  SharedSlots shared;
  shared.Find(join_variables, [&](size_t a, size_t b) {
    return std::ranges::all_of(contents, [&](const auto& held) { return held[a] && held[a] == held[b]; });
  });
  for (size_t p = 0; p < paths.size(); ++p) {
    paths[p]->path.Restore(trace);
    trace.shapes().set_assumptions(joined.assumptions());
    for (auto& [place, join_variable] : join_variables) {
      if (contents[p][place])
        join_variable.Admit({trace, paths[p]->path}, *contents[p][place], shared.PlaceCount(place));
    }
  }
  const int label = builder.NewLabel();
  for (size_t p = 0; p < paths.size(); ++p) {
    builder.Control(Op::kLabel, paths[p]->label);
    paths[p]->path.Restore(trace);
    Edge edge;
    for (auto& [place, join_variable] : join_variables) {
      if (contents[p][place])
        join_variable.Assign({trace, paths[p]->path}, *contents[p][place], edge, shared.PlaceCount(place));
    }
    edge.Emit(trace);
    builder.Control(Op::kJump, label);
  }
  builder.Control(Op::kLabel, label);
  trace.shapes().set_assumptions(joined.assumptions());
  for (auto& [place, join_variable] : join_variables) *places[place] = join_variable.Read(trace);
  shared.Copy(places);
  joined.assumptions() = trace.shapes().assumptions();
  joined.Restore(trace);
  return true;
}

LoopHeader::LoopHeader(Trace& trace, Path entry, Object* counter, int64_t typical_turns, const JoinVariables& earlier)
    : trace_(trace),
      entry_(std::move(entry)),
      symbols_at_entry_(static_cast<int>(trace.shapes().hints().size())),
      typical_turns_(typical_turns) {
  const Places places = entry_.places();
  for (Object** place : places) at_entry_.push_back(*place);
  if (counter != nullptr) {
    counter_place_ = std::ranges::find(places, entry_.IndexOf(counter)) - places.begin();
    const SymInt index = *trace.values.AsSize(at_entry_[*counter_place_]);
    JoinVariable& join_variable = VariableOf(*counter_place_);
    join_variable.Admit(From(entry_), trace.objects.Int(index + 1));
    join_variable.set_typical(index.Evaluate(trace.shapes().hints()) + typical_turns / 2);
  }
  for (const auto& [place, join_variable] : earlier) {
    if (place < places.size() && !HasIdentity(at_entry_[place])) VariableOf(place).WidenTo(join_variable);
  }
}

// The trace must be on the path that enters the loop.
JoinVariable& LoopHeader::VariableOf(size_t place) {
  const auto [known, added] = join_variables_.try_emplace(place);
  if (added) known->second.Admit(From(entry_), at_entry_[place], shared_.PlaceCount(place));
  return known->second;
}

NodeId LoopHeader::Open() {
  Builder& builder = trace_.builder();
  entry_.Restore(trace_);
  changed_containers_ = trace_.packer.changed_count();
  Edge edge;
  for (auto& [place, join_variable] : join_variables_)
    join_variable.Assign(From(entry_), at_entry_[place], edge, shared_.PlaceCount(place));
  edge.Emit(trace_);
  label_ = builder.NewLabel();
  const Value loop =
      builder.Add({.op = Op::kLoop, .constant = Scalar::FromInt(DType::kI64, typical_turns_), .number = label_});

  Path header = entry_;
  const Places places = header.places();
  for (auto& [place, join_variable] : join_variables_) *places[place] = join_variable.Read(trace_);
  shared_.Copy(places);
  if (counter_place_) counter_symbol_ = (*places[*counter_place_])->size->AsSymbol();
  header.assumptions() = trace_.shapes().assumptions();
  header.facts().snapshot.reset();
  header.Restore(trace_);
  trace_.exits.AddWithExit({.op = Op::kPoll});
  poll_ = builder.graph().size() - 1;
  effects_at_header_ = trace_.exits.effects();
  trace_.interrupts.NoteLoop();
  return loop.id();
}

Fit LoopHeader::Close(bool must_repeat) {
  const Path end(trace_);
  const std::optional<std::vector<std::optional<Object*>>> contents = entry_.Align(end);
  if (!contents) {
    AskToPack(trace_, end, entry_);
    return Fit::kNever;
  }
  // The exits of the body must all know of each older container that it changes.
  Fit fit = trace_.packer.changed_count() == changed_containers_ && !must_repeat ? Fit::kFits : Fit::kWidened;
  entry_.Restore(trace_);
  JoinVariables changed;
  for (size_t place = 0; place < contents->size(); ++place) {
    if (const auto sharer = shared_.leaders().find(place); sharer != shared_.leaders().end()) {
      if ((*contents)[place] != (*contents)[sharer->second]) return Fit::kNever;
    } else if ((*contents)[place] && !join_variables_.contains(place) &&
               !IsSame(*(*contents)[place], at_entry_[place])) {
      changed.try_emplace(place);
      fit = Fit::kWidened;
    }
  }
  shared_.Find(changed, [&](size_t a, size_t b) {
    return HasIdentity(at_entry_[a]) && at_entry_[a] == at_entry_[b] && (*contents)[a] == (*contents)[b];
  });
  for (const auto& [place, unused] : changed) VariableOf(place);
  end.Restore(trace_);
  for (auto& [place, join_variable] : join_variables_) {
    if ((*contents)[place])
      fit = std::max(fit, join_variable.Admit(From(end), *(*contents)[place], shared_.PlaceCount(place)));
  }
  if (fit != Fit::kFits) return fit;
  if (trace_.exits.effects() != effects_at_header_) trace_.interrupts.NoteUndividedWrites(poll_);
  Edge edge;
  for (auto& [place, join_variable] : join_variables_) {
    if ((*contents)[place]) join_variable.Assign(From(end), *(*contents)[place], edge, shared_.PlaceCount(place));
  }
  edge.Emit(trace_);
  trace_.builder().Control(Op::kJump, label_);
  DropPollIfBrief();
  return fit;
}

// Removes the poll of an innermost loop that steps through an array, since such a loop takes no longer than one
// operation on that array. Without a poll, it can be vectorized.
void LoopHeader::DropPollIfBrief() {
  const absl::Span<const Node> body = absl::MakeConstSpan(trace_.builder().graph().nodes).subspan(poll_);
  const auto steps_through = [&](const Node& node) {
    if (node.op != Op::kLoad && node.op != Op::kStore) return false;
    // An index such as `i % 8` is not linear in the counter, and so does not bound the trip count.
    const auto [stride, rest] = node.index[0].offset.DivideTerms(SymInt::Symbol(*counter_symbol_));
    bool is_linear = true;
    (stride + rest).ForEachSymbol([&](int symbol) { is_linear = is_linear && symbol != *counter_symbol_; });
    return stride != 0 && is_linear;
  };
  const auto is_long = [](const Node& node) {
    return node.op == Op::kLoop || node.op == Op::kCall || (node.rank() > 0 && !IsStorage(node.op));
  };
  double cycles = 0;
  for (const Node& node : body) cycles += Info(node.op).cost * static_cast<double>(typical_turns_);
  if (counter_symbol_ && cycles < kMostCyclesWithoutPoll && std::ranges::none_of(body, is_long) &&
      std::ranges::any_of(body, steps_through))
    trace_.builder().Discard(poll_, poll_ + 1);
}

}  // namespace suture
