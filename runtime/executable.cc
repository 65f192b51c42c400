#include "runtime/executable.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/schedule/restore_points.h"
#include "runtime/invocation.h"
#include "runtime/machine.h"
#include "runtime/scratch.h"

namespace suture {
namespace {

constexpr double kMostCyclesOfDirectKernel = 2'000;  // No thread would be worth waking for it.
constexpr double kMultiplyAddsPerCycle = 8;

bool NeedsTables(const Schedule& schedule) {
  const auto changes_tables = [](const Stage& stage) {
    return stage.is_control() || stage.Is<step::Bind, step::Reserve, step::Swap, stage::BatchTiles>();
  };
  return !schedule.slot_bytes.empty() || std::ranges::any_of(schedule.stages, changes_tables);
}

}  // namespace

Executable::Executable(Schedule schedule, std::vector<MachineCode> kernels, MachineCode driver, MatrixRoutines routines,
                       int vector_bytes)
    : schedule_(std::move(schedule)),
      driver_(std::move(driver)),
      routines_(routines),
      turns_(schedule_.stages.size(), 1),
      restore_points_(FindRestorePoints(schedule_)),
      needs_tables_(NeedsTables(schedule_)) {
  for (size_t i = 0; i < kernels.size(); ++i) {
    const LoopNest& nest = schedule_.kernels[i];
    kernels_.push_back({std::move(kernels[i]), ElementCount(nest.UnitShape()),
                        nest.outer_rank > 0 ? nest.UnitShape()[0] : 1, ElementCount(nest.extents),
                        nest.BytesPerRow() * nest.row_count,
                        static_cast<double>(nest.Cost() * nest.WidestElement()) / vector_bytes});
  }
  for (const Buffer& buffer : schedule_.buffers) element_bytes_.push_back(ByteSize(buffer.dtype));
  const Loops loops = LoopsOf(schedule_);
  for (const auto [first, last] : loops.all()) {
    const int64_t turns = std::max<int64_t>(*schedule_.stages[first].As<step::Label>()->turns, 2);
    for (int at = first; at <= last; ++at) turns_[at] *= static_cast<double>(turns);
  }
  for (const Stage& stage : schedule_.stages) {
    if (const std::optional<DirectKernel> direct = AsDirect(stage)) direct_kernels_.push_back(*direct);
  }
  if (needs_tables_ || direct_kernels_.size() < schedule_.stages.size()) direct_kernels_.clear();
}

std::optional<Executable::DirectKernel> Executable::AsDirect(const Stage& stage) const {
  const auto* call = stage.As<step::KernelCall>();
  if (call == nullptr || call->operands.size() > DirectKernel::kMostOperands) return std::nullopt;
  const Kernel& kernel = kernels_[call->kernel];
  if (!kernel.elements.is_constant() || !kernel.units.is_constant() || kernel.row_bytes != 0 ||
      static_cast<double>(kernel.elements.constant()) * kernel.cycles_per_element > kMostCyclesOfDirectKernel)
    return std::nullopt;
  DirectKernel direct{reinterpret_cast<KernelFunction>(kernel.code.function), kernel.units.constant(), 0};
  for (const Access& operand : call->operands) {
    const SymInt offset = operand.address.offset * element_bytes_[operand.buffer];
    if (!offset.is_constant() || !std::in_range<int>(offset.constant())) return std::nullopt;
    direct.operands[direct.operand_count++] = {operand.buffer, static_cast<int>(offset.constant())};
  }
  return direct;
}

bool Executable::is_from_disk() const {
  std::vector<const MachineCode*> all = {&driver_};
  for (const Kernel& kernel : kernels_) all.push_back(&kernel.code);
  std::erase_if(all, [](const MachineCode* code) { return code->function == nullptr; });
  return !all.empty() && std::ranges::all_of(all, &MachineCode::is_from_disk);
}

double Executable::CyclesOf(size_t stage, SymbolValues symbols) const {
  const auto value = [&](const SymInt& size) { return static_cast<double>(size.Evaluate(symbols)); };
  const auto of_products = [&](const Shape& batch, const SymInt& rows, const SymInt& columns, const SymInt& depth) {
    double cycles = value(rows) * value(columns) * value(depth) / kMultiplyAddsPerCycle;
    for (const SymInt& extent : batch) cycles *= value(extent);
    return cycles;
  };
  const Overloaded cycles_of{
      [&](const step::KernelCall& x) {
        return value(kernels_[x.kernel].elements) * kernels_[x.kernel].cycles_per_element;
      },
      [&](const step::Product& x) { return of_products(x.batch, x.rows, x.columns, x.depth); },
      [&](const step::Attention& x) { return of_products(x.batch, x.query_count, x.key_count, x.key_depth); },
      [](const auto&) { return 0.0; }};
  double cycles = 0;
  ForEachStep(schedule_.stages[stage], [&](const auto& step) { cycles += cycles_of(step); });
  return cycles * turns_[stage];
}

Executable::Work Executable::Estimate(SymbolValues symbols) const {
  Work work;
  for (size_t at = 0; at < turns_.size(); ++at) {
    if (const auto* call = schedule_.stages[at].As<step::LibraryCall>())
      (call->subroutine && turns_[at] > 1 ? work.subroutine_calls : work.library_calls) += turns_[at];
    work.cycles += CyclesOf(at, symbols);
    if (turns_[at] > 1) work.steps_in_loops += turns_[at] * StepCount(schedule_.stages[at]);
  }
  return work;
}

RunStatus Executable::Run(absl::Span<void* const> arrays, SymbolValues symbols, Host& host) const {
  if (!direct_kernels_.empty() && !host.is_paced()) {
    for (const DirectKernel& kernel : direct_kernels_) {
      void* operands[DirectKernel::kMostOperands];
      for (int i = 0; i < kernel.operand_count; ++i)
        operands[i] = static_cast<std::byte*>(arrays[kernel.operands[i].first]) + kernel.operands[i].second;
      kernel.function(operands, symbols.data(), 0, kernel.units, nullptr);
    }
    return RunStatus::kDone;
  }
  return needs_tables_ ? RunWithTables(arrays, symbols, host)
                       : Invocation(*this, host, arrays.data(), symbols).RunAll();
}

RunStatus Executable::RunWithTables(absl::Span<void* const> arrays, SymbolValues symbols, Host& host) const {
  absl::InlinedVector<size_t, 16> offsets;
  absl::InlinedVector<size_t, 16> ends;
  size_t total = 0;
  for (size_t slot = 0; slot < schedule_.slot_bytes.size(); ++slot) {
    size_t& offset = offsets.emplace_back(0);
    for (int beneath : schedule_.slots_beneath[slot]) offset = std::max(offset, ends[beneath]);
    const std::optional<int64_t> bytes = schedule_.slot_bytes[slot].TryEvaluate(symbols);
    if (!bytes || __builtin_add_overflow(offset, WholeCacheLines(*bytes), &ends.emplace_back()))
      return RunStatus::kSideExit;
    total = std::max(total, ends.back());
  }
  const Scratch memory(total);
  if (memory.data() == nullptr) return RunStatus::kSideExit;
  Invocation::Tables tables{{arrays.begin(), arrays.end()}, {symbols.begin(), symbols.end()}};
  for (size_t i = arrays.size(); i < schedule_.buffers.size(); ++i) {
    const int slot = schedule_.buffers[i].slot;
    tables.buffers.push_back(memory.data() + (slot >= 0 ? offsets[slot] : 0));
  }
  tables.capacities.resize(tables.buffers.size());
  const RunStatus status = Invocation(*this, host, tables.buffers.data(), tables.symbols, &tables).RunAll();
  // After an odd number of swaps, the contents of an output are in the memory of a temporary.
  for (size_t i = schedule_.input_count; i < arrays.size() && status == RunStatus::kDone; ++i) {
    const Buffer& output = schedule_.buffers[i];
    if (!output.is_swapped || tables.buffers[i] == arrays[i]) continue;
    std::memcpy(arrays[i], tables.buffers[i], output.element_count.Evaluate(symbols) * element_bytes_[i]);
  }
  return status;
}

}  // namespace suture
