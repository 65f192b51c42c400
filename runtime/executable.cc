#include "runtime/executable.h"

#include <algorithm>

#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/graph/flow.h"
#include "ir/schedule/restore_points.h"
#include "runtime/interruption.h"
#include "runtime/machine.h"
#include "runtime/products/attention.h"
#include "runtime/scratch.h"

namespace suture {
namespace {

// A shorter step ends within some ten milliseconds, so it need not pay for being sliced.
constexpr double kCyclesWorthSlicing = 3e7;
constexpr double kMostCyclesOfDirectKernel = 2'000;  // No thread would be worth waking for it.

size_t Aligned(int64_t bytes) {
  return (static_cast<size_t>(std::max<int64_t>(bytes, 1)) + kCacheLineBytes - 1) / kCacheLineBytes * kCacheLineBytes;
}

}  // namespace

struct Executable::Call {
  const Executable& executable;
  Host& host;
  void* const* buffers;
  SymbolValues symbols;

  // What steps change, if any do. `buffers` and `symbols` point into it.
  struct Tables {
    absl::InlinedVector<void*, 32> buffers;
    absl::InlinedVector<int64_t, 16> symbols;
    absl::InlinedVector<int64_t, 32> capacities;  // In elements, of late temporaries.
    std::vector<std::unique_ptr<Scratch>> late_memory;
  };
  Tables* tables = nullptr;
  std::optional<Items> items;  // Of one turn of a strip.

  void* AddressOf(const Access& access) const {
    return static_cast<std::byte*>(buffers[access.buffer]) +
           access.address.offset.Evaluate(symbols) * executable.element_bytes_[access.buffer];
  }

  // The result points into `strides`.
  MatrixBatch MatricesOf(const Access& access, Integers& strides) const {
    strides = EvaluateAll(access.address.strides, symbols);
    const size_t batch_rank = strides.size() - 2;
    return {AddressOf(access), absl::MakeConstSpan(strides).first(batch_rank), strides[batch_rank], strides.back()};
  }

  ArrayRef RefOf(const Access& access, const Shape& shape) const {
    return {executable.schedule_.buffers[access.buffer].dtype, AddressOf(access), EvaluateAll(shape, symbols),
            EvaluateAll(access.address.strides, symbols)};
  }
};

Executable::Executable(Schedule schedule, std::vector<MachineCode> kernels, MachineCode driver, MatrixRoutines routines,
                       int vector_bytes)
    : schedule_(std::move(schedule)),
      driver_(std::move(driver)),
      routines_(routines),
      turns_(schedule_.steps.size(), 1),
      restore_points_(FindRestorePoints(schedule_)),
      needs_tables_(!schedule_.slot_bytes.empty() || !schedule_.strips.empty() || schedule_.HasControlFlow() ||
                    !BoundSymbols(schedule_.steps).empty()) {
  for (size_t i = 0; i < kernels.size(); ++i) {
    const LoopNest& nest = schedule_.kernels[i];
    kernels_.push_back({std::move(kernels[i]), ElementCount(nest.UnitShape()),
                        nest.outer_rank > 0 ? nest.UnitShape()[0] : 1, ElementCount(nest.extents),
                        nest.BytesPerRow() * nest.row_count,
                        static_cast<double>(nest.Cost() * nest.WidestElement()) / vector_bytes});
  }
  for (const Buffer& buffer : schedule_.buffers) element_bytes_.push_back(ByteSize(buffer.dtype));
  const Loops loops(schedule_.steps);
  for (const auto [first, last] : loops.all()) {
    for (int at = first; at <= last; ++at)
      turns_[at] *= static_cast<double>(std::max<int64_t>(schedule_.steps[first].turns, 2));
  }
  for (const Step& step : schedule_.steps) {
    if (const std::optional<DirectKernel> direct = AsDirect(step)) direct_kernels_.push_back(*direct);
  }
  if (needs_tables_ || direct_kernels_.size() < schedule_.steps.size()) direct_kernels_.clear();
}

std::optional<Executable::DirectKernel> Executable::AsDirect(const Step& step) const {
  if (!step.is_kernel() || step.lag || step.operands.size() > DirectKernel::kMostOperands) return std::nullopt;
  const Kernel& kernel = kernels_[step.number];
  if (!kernel.elements.is_constant() || !kernel.units.is_constant() || kernel.row_bytes != 0 ||
      static_cast<double>(kernel.elements.constant()) * kernel.cycles_per_element > kMostCyclesOfDirectKernel)
    return std::nullopt;
  DirectKernel direct{reinterpret_cast<KernelFunction>(kernel.code.function), kernel.units.constant(), 0};
  for (const Access& operand : step.operands) {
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

double Executable::CyclesOf(size_t at, SymbolValues symbols) const {
  const Step& step = schedule_.steps[at];
  if (step.is_kernel()) {
    const Kernel& kernel = kernels_[step.number];
    return static_cast<double>(kernel.elements.Evaluate(symbols)) * kernel.cycles_per_element * turns_[at];
  }
  if (!IsProduct(step.op)) return 0;
  double cycles = turns_[at] / 8;
  for (const SymInt& extent : absl::MakeSpan(step.shapes[0]).first(step.operands[0].address.rank() + 1))
    cycles *= static_cast<double>(extent.Evaluate(symbols));
  return cycles;
}

Executable::Work Executable::Estimate(SymbolValues symbols) const {
  Work work;
  for (size_t at = 0; at < turns_.size(); ++at) {
    if (schedule_.steps[at].op == Op::kCall) work.library_calls += turns_[at];
    work.cycles += CyclesOf(at, symbols);
    if (turns_[at] > 1) work.steps_in_loops += turns_[at];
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
  if (!needs_tables_) {
    Call call{*this, host, arrays.data(), symbols};
    return RunSteps(call);
  }
  absl::InlinedVector<size_t, 16> offsets;
  absl::InlinedVector<size_t, 16> ends;
  size_t total = 0;
  for (size_t slot = 0; slot < schedule_.slot_bytes.size(); ++slot) {
    size_t& offset = offsets.emplace_back(0);
    for (int beneath : schedule_.slots_beneath[slot]) offset = std::max(offset, ends[beneath]);
    const std::optional<int64_t> bytes = schedule_.slot_bytes[slot].TryEvaluate(symbols);
    if (!bytes || __builtin_add_overflow(offset, Aligned(*bytes), &ends.emplace_back())) return RunStatus::kSideExit;
    total = std::max(total, ends.back());
  }
  const Scratch memory(total);
  if (memory.data() == nullptr) return RunStatus::kSideExit;
  Call::Tables tables{{arrays.begin(), arrays.end()}, {symbols.begin(), symbols.end()}};
  for (size_t i = arrays.size(); i < schedule_.buffers.size(); ++i) {
    const int slot = schedule_.buffers[i].slot;
    tables.buffers.push_back(memory.data() + (slot >= 0 ? offsets[slot] : 0));
  }
  tables.capacities.resize(tables.buffers.size());
  Call call{*this, host, tables.buffers.data(), tables.symbols, &tables};
  const RunStatus status = RunSteps(call);
  for (size_t i = schedule_.input_count; i < arrays.size() && status == RunStatus::kDone; ++i) {
    const Buffer& output = schedule_.buffers[i];
    if (!output.is_swapped || tables.buffers[i] == arrays[i]) continue;
    std::memcpy(arrays[i], tables.buffers[i], output.element_count.Evaluate(symbols) * element_bytes_[i]);
  }
  return status;
}

RunStatus Executable::RunSteps(Call& call) const {
  if (driver_.function != nullptr) {
    const StepFunction run_step = [](void* opaque, int32_t step) {
      Call& running = *static_cast<Call*>(opaque);
      return running.executable.RunOrInterrupt(running.executable.schedule_.steps[step], running);
    };
    Call::Tables& tables = *call.tables;
    return reinterpret_cast<DriverFunction>(driver_.function)(tables.buffers.data(), tables.symbols.data(),
                                                              tables.capacities.data(), run_step, &call);
  }
  for (const Step& step : schedule_.steps) {
    const RunStatus status = call.host.is_interruptible() ? RunOrInterrupt(step, call) : RunStep(step, call);
    if (status != RunStatus::kDone) return status;
  }
  return RunStatus::kDone;
}

RunStatus Executable::RunOrInterrupt(const Step& step, Call& call) const {
  const size_t at = &step - schedule_.steps.data();
  const bool is_inner_poll = step.op == Op::kPoll && step.exit == 0;
  const bool has_restore_point = restore_points_[at] != kNoRestorePoint;
  if (!call.host.is_interruptible() || !(step.is_native_work() || is_inner_poll) ||
      !call.host.MayAbandon(has_restore_point))
    return RunStep(step, call);
  // The first step of a strip runs the later ones, and a step that trails runs the one before it.
  double cycles = CyclesOf(at, call.symbols) + (step.lag ? CyclesOf(at - 1, call.symbols) : 0);
  for (size_t next = at + 1; step.strip >= 0 && next < turns_.size() && schedule_.RunsWithPrevious(next); ++next)
    cycles += CyclesOf(next, call.symbols);
  if (cycles < kCyclesWorthSlicing * turns_[at]) {
    // A loop has polls, whose exits lose none of its work.
    const bool should_ask = turns_[at] == 1 || has_restore_point || is_inner_poll;
    return should_ask && call.host.IsInterrupted() ? RunStatus::kSideExit : RunStep(step, call);
  }
  const Interruption interruption(call.host);
  const RunStatus status = RunStep(step, call);
  return interruption.has_stopped() ? RunStatus::kSideExit : status;
}

RunStatus Executable::RunStep(const Step& step, Call& call) const {
  if (call.host.is_paced() && !call.items) call.host.Reach(static_cast<int>(&step - schedule_.steps.data()));
  if (step.strip >= 0 && !call.items) return RunStrip(step, call) ? RunStatus::kDone : RunStatus::kOutOfMemory;
  switch (step.op) {
    case Op::kStore: return RunKernel(step, call) ? RunStatus::kDone : RunStatus::kOutOfMemory;
    case Op::kAlloc: return Allocate(step.operands[0].buffer, call) ? RunStatus::kDone : RunStatus::kOutOfMemory;
    case Op::kMatmul:
      if (!schedule_.IsTrailed(&step - schedule_.steps.data())) RunProduct(step, call, nullptr);
      break;
    case Op::kAttention:
    case Op::kCausalAttention: return RunAttention(step, call) ? RunStatus::kDone : RunStatus::kOutOfMemory;
    case Op::kBind:
      call.tables->symbols[step.number] = *static_cast<const int64_t*>(call.AddressOf(step.operands[0]));
      break;
    case Op::kSwap:
      std::swap(call.tables->buffers[step.operands[0].buffer], call.tables->buffers[step.operands[1].buffer]);
      std::swap(call.tables->capacities[step.operands[0].buffer], call.tables->capacities[step.operands[1].buffer]);
      break;
    default: return Proceeds(step, call) ? RunStatus::kDone : RunStatus::kSideExit;
  }
  return RunStatus::kDone;
}

bool Executable::Allocate(int index, Call& call) const {
  const Buffer& buffer = schedule_.buffers[index];
  void*& address = call.tables->buffers[index];
  if (!schedule_.IsTemporary(index)) {
    address = call.host.Allocate(index - schedule_.input_count, call.RefOf({index, {buffer.strides, 0}}, buffer.shape));
    return address != nullptr;
  }
  int64_t& capacity = call.tables->capacities[index];
  const int64_t count = buffer.element_count.TryEvaluate(call.symbols).value_or(INT64_MAX);
  if (count <= capacity) return true;
  capacity = std::max(count, capacity + capacity / 2);
  int64_t bytes = 0;
  if (__builtin_mul_overflow(capacity, element_bytes_[index], &bytes)) return false;
  auto& blocks = call.tables->late_memory;
  std::erase_if(blocks, [&](const auto& block) { return block->data() == address; });
  address = blocks.emplace_back(std::make_unique<Scratch>(bytes))->data();
  return address != nullptr;
}

bool Executable::Proceeds(const Step& step, const Call& call) const {
  if (step.op == Op::kCheck && *static_cast<const uint8_t*>(call.AddressOf(step.operands[0])) != 0) return true;
  if (step.op == Op::kPoll && (step.exit == 0 || call.host.Poll())) return true;
  const auto refs = [&](size_t begin, size_t end) {
    absl::InlinedVector<ArrayRef, 4> arrays;
    for (size_t i = begin; i < end; ++i) arrays.push_back(call.RefOf(step.operands[i], step.shapes[i]));
    return arrays;
  };
  if (step.op == Op::kCall && call.host.Call(step.number, refs(0, step.first_kept))) return true;
  if (step.exit != 0) call.host.Exit(step.exit, refs(step.first_kept, step.operands.size()));
  return false;
}

Launch Executable::LaunchOf(const Step& step, const Call& call) const {
  const Kernel& kernel = kernels_[step.number];
  const int64_t elements = kernel.elements.Evaluate(call.symbols);
  Launch launch{.function = reinterpret_cast<KernelFunction>(kernel.code.function),
                .operands = {},
                .symbols = call.symbols.data(),
                .units = kernel.units.Evaluate(call.symbols),
                .row_bytes = kernel.row_bytes.Evaluate(call.symbols),
                .elements = elements,
                .cycles = static_cast<double>(elements) * kernel.cycles_per_element};
  for (const Access& operand : step.operands) launch.operands.push_back(call.AddressOf(operand));
  return launch;
}

bool Executable::RunKernel(const Step& step, const Call& call) const {
  const size_t at = &step - schedule_.steps.data();
  if (schedule_.IsTrailed(at)) return true;
  if (!step.lag) return suture::Run(call.items ? LaunchOf(step, call).Only(*call.items) : LaunchOf(step, call));
  const Step& leader = schedule_.steps[at - 1];
  if (leader.is_kernel()) return RunPair(leader, step, call);
  const LoopNest& nest = schedule_.kernels[step.number];
  Integers column_bytes;
  for (int i = 0; i < nest.operand_count; ++i)
    column_bytes.push_back(nest.ColumnStride(i).Evaluate(call.symbols) * element_bytes_[step.operands[i].buffer]);
  const KernelEpilogue epilogue(LaunchOf(step, call), std::move(column_bytes),
                                nest.extents.back().Evaluate(call.symbols));
  RunProduct(leader, call, &epilogue);
  return true;
}

// The first step runs them all.
bool Executable::RunStrip(const Step& first, const Call& call) const {
  const size_t start = &first - schedule_.steps.data();
  if (schedule_.RunsWithPrevious(start)) return true;
  const Strip& strip = schedule_.strips[first.strip];
  int64_t bytes_per_item = 0;
  for (const Strip::Passed& passed : strip.passed) bytes_per_item += Aligned(passed.bytes_per_item);
  return RunInTurns(strip.items.Evaluate(call.symbols), bytes_per_item, [&](const Items& items, std::byte* memory) {
    absl::InlinedVector<void*, 32> buffers = call.tables->buffers;
    for (const Strip::Passed& passed : strip.passed) {
      buffers[passed.buffer] = memory - items.begin * passed.bytes_per_item;
      memory += (items.end - items.begin) * Aligned(passed.bytes_per_item);
    }
    Call turn{*this, call.host, buffers.data(), call.symbols, nullptr, items};
    for (size_t at = start; at < schedule_.steps.size() && schedule_.steps[at].strip == first.strip; ++at) {
      if (RunStep(schedule_.steps[at], turn) != RunStatus::kDone) return false;
    }
    return true;
  });
}

bool Executable::RunPair(const Step& leader, const Step& follower, const Call& call) const {
  int64_t handed_bytes_per_slab = 0;
  const auto sweep_of = [&](const Step& step) {
    Sweep sweep{LaunchOf(step, call), kernels_[step.number].slabs.Evaluate(call.symbols)};
    const LoopNest& nest = schedule_.kernels[step.number];
    for (const Instruction& access : nest.instructions) {
      if (access.memory < 0 || access.memory >= nest.operand_count) continue;
      if (!schedule_.buffers[step.operands[access.memory].buffer].is_handed_over) continue;
      sweep.handed_operand = access.memory;
      handed_bytes_per_slab = nest.SlabStride(access).Evaluate(call.symbols) * ByteSize(access.dtype);
    }
    return sweep;
  };
  Sweep leading = sweep_of(leader);
  Sweep following = sweep_of(follower);
  return RunTrailing(std::move(leading), std::move(following), follower.lag->Evaluate(call.symbols),
                     handed_bytes_per_slab);
}

bool Executable::RunAttention(const Step& step, const Call& call) const {
  const Integers extents = EvaluateAll(step.shapes[0], call.symbols);
  const auto batch = absl::MakeConstSpan(extents).first(extents.size() - 4);
  const int64_t* sizes = batch.end();
  if (std::ranges::count(batch, 0) != 0 || sizes[0] == 0 || sizes[3] == 0) return true;
  Integers strides[5];
  const auto matrices = [&](int i) { return call.MatricesOf(step.operands[i], strides[i]); };
  return suture::Run(
      Attention{schedule_.buffers[step.operands[0].buffer].dtype, batch, sizes[0], sizes[1], sizes[2], sizes[3],
                step.op == Op::kCausalAttention, matrices(0), matrices(1), matrices(2), matrices(3), matrices(4)},
      routines_);
}

void Executable::RunProduct(const Step& step, const Call& call, const Epilogue* epilogue) const {
  Integers extents = EvaluateAll(step.shapes[0], call.symbols);
  // A sum of no products is one product of no depth.
  if (extents.size() > 3 && extents[0] == 0 && step.operands[2].address.strides[0] == 0) {
    extents[0] = 1;
    extents.back() = 0;
  }
  if (std::count(extents.begin(), extents.end() - 1, 0) != 0) return;
  const size_t batch_rank = extents.size() - 3;
  Integers strides[3];
  const auto matrices = [&](int i) { return call.MatricesOf(step.operands[i], strides[i]); };
  MatrixProduct product{schedule_.buffers[step.operands[2].buffer].dtype,
                        absl::MakeConstSpan(extents).first(batch_rank),
                        extents[batch_rank],
                        extents[batch_rank + 1],
                        extents[batch_rank + 2],
                        matrices(0),
                        matrices(1),
                        matrices(2),
                        epilogue,
                        step.block,
                        call.items};
  if (product.depth == 0) {
    // An empty sum is the product of one zero with another.
    static constinit double zero[2] = {};
    strides[0].assign(batch_rank, 0);
    product.left = product.right = {zero, strides[0], 0, 0};
    product.depth = 1;
  }
  routines_.multiply(product);
}

}  // namespace suture
