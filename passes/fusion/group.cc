#include "passes/fusion/group.h"

#include <algorithm>
#include <utility>

namespace suture {
namespace {

// Compile time grows faster than a kernel's length, and so does the pressure on registers.
constexpr size_t kMostInstructions = 384;
constexpr size_t kGroupsToSearch = 16;

constexpr int64_t kLongestShortRow = 128;
constexpr int64_t kManyRows = 256;

// Returns whether a per-row task is better as a kernel of its own. Fused, its transcendental function would use one
// vector lane, and take longer than a short row does.
bool IsBetterOnVectors(const Task& per_row, const Shape& whole, SymbolValues hints) {
  const int64_t rows = ElementCount(per_row.shape).Evaluate(hints);
  return rows >= kManyRows && ElementCount(whole).Evaluate(hints) / rows <= kLongestShortRow &&
         std::ranges::any_of(per_row.instructions,
                             [](const Instruction& i) { return Info(i.op).kind == OpKind::kMath; });
}

bool FixesOrder(const Task& task) {
  return task.reduced.size() > 1 && task.instructions.end()[-2].op == Op::kSum && task.instructions.end()[-2].is_strict;
}

}  // namespace

Group::Group(Task task)
    : fixes_order_(FixesOrder(task)),
      shape_(std::move(task.shape)),
      reduced_(std::move(task.reduced)),
      split_(task.split) {
  Add({1, std::move(task.instructions), task.split_stride});
}

Group::Group(Stage step) : step_(std::move(step)) {
  const BufferList buffers = BuffersOf(*step_);
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Op op = i + 1 == buffers.size() ? Op::kStore : Op::kLoad;
    accesses_.push_back({0, {.op = op, .dtype = DType::kBool, .memory = buffers[i]}});
  }
}

void Group::Add(Member member) {
  for (const Instruction& instruction : member.instructions) {
    const bool after_loop = instruction.op == Op::kStore && IsReduction(member.instructions[instruction.args[0]].op);
    if (instruction.memory >= 0) accesses_.push_back({member.phase + (after_loop ? 1 : 0), instruction});
  }
  size_ += member.instructions.size();
  members_.push_back(std::move(member));
}

bool Group::TryMerge(const Task& task, const Aliasing& aliasing, SymbolValues hints) {
  if (step_ || size_ + task.instructions.size() > kMostInstructions) return false;
  const int rank = static_cast<int>(shape_.size());
  const bool reduces = !task.reduced.empty();
  const bool per_row = task.shape != shape_;
  if (per_row && (reduces || reduced_.empty() || split_ || task.shape != WithoutAxes(shape_, reduced_))) return false;
  if (!per_row && (fixes_order_ || FixesOrder(task))) return false;
  if (per_row && IsBetterOnVectors(task, shape_, hints)) return false;
  if (reduces && !reduced_.empty() && (task.reduced != reduced_ || task.split != split_)) return false;

  Member member{per_row ? 0 : 1, task.instructions, task.split_stride};
  if (per_row) {
    Axes kept = AllAxes(rank);
    kept.erase(std::ranges::remove_if(kept, [&](int axis) { return std::ranges::count(reduced_, axis) != 0; }).begin(),
               kept.end());
    MoveAxes(member.instructions, kept, rank);
  }
  bool shares_data = false;
  for (const Instruction& instruction : member.instructions) {
    if (instruction.memory < 0) continue;
    for (const auto& [phase, earlier] : accesses_) {
      if (aliasing.Conflict(instruction, earlier)) return false;
      shares_data |= instruction.memory == earlier.memory;
      if (!aliasing.Depend(instruction, earlier)) continue;
      while (member.phase < phase) member.phase += 2;
    }
  }
  // The chunks of a split reduction have no whole row to make a second pass over.
  if (!shares_data || (split_ && member.phase > 1)) return false;

  if (reduces) {
    reduced_ = task.reduced;
    split_ = task.split;
  }
  Add(std::move(member));
  return true;
}

bool Group::MustPrecede(const Task& task, const Aliasing& aliasing) const {
  // A step such as a check or a jump may decide whether the task runs, or make it safe to run.
  if (step_ && !step_->is_native_work()) return true;
  return std::ranges::any_of(task.instructions, [&](const Instruction& instruction) {
    return instruction.memory >= 0 && std::ranges::any_of(accesses_, [&](const PlacedAccess& earlier) {
             return aliasing.Depend(instruction, earlier.instruction);
           });
  });
}

void AssignToGroup(Task task, std::vector<Group>& groups, const Aliasing& aliasing, SymbolValues hints) {
  const int64_t size = ElementCount(task.shape).Evaluate(hints);
  const size_t oldest = groups.size() - std::min(groups.size(), kGroupsToSearch);
  size_t place = groups.size();
  for (size_t i = groups.size(); i-- > oldest;) {
    if (groups[i].TryMerge(task, aliasing, hints)) return;
    if (groups[i].MustPrecede(task, aliasing)) break;
    // A small task goes ahead of larger groups, so that later tasks that need both can still join the larger.
    if (ElementCount(groups[i].shape()).Evaluate(hints) > size) place = i;
  }
  groups.insert(groups.begin() + static_cast<ptrdiff_t>(place), Group(std::move(task)));
}

}  // namespace suture
