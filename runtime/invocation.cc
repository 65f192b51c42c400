#include "runtime/invocation.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ir/schedule/restore_points.h"
#include "runtime/interruption.h"
#include "runtime/machine.h"
#include "runtime/products/attention.h"

namespace suture {
namespace {

// A shorter stage ends within some ten milliseconds, so it need not pay for being sliced.
constexpr double kCyclesWorthSlicing = 3e7;
constexpr int64_t kLeastReserved = 256;

RunStatus DoneIf(bool had_memory) { return had_memory ? RunStatus::kDone : RunStatus::kOutOfMemory; }

}  // namespace

RunStatus Invocation::RunAll() {
  if (void* driver = executable_.driver_.function) {
    const StageFunction run_stage = [](void* self, int32_t at) {
      return static_cast<Invocation*>(self)->RunOrInterrupt(at);
    };
    return reinterpret_cast<DriverFunction>(driver)(tables_->buffers.data(), tables_->symbols.data(),
                                                    tables_->capacities.data(), run_stage, this, host_.Subroutines());
  }
  for (int at = 0; at < std::ssize(schedule_.stages); ++at) {
    const RunStatus status = host_.is_interruptible() ? RunOrInterrupt(at) : RunStage(at);
    if (status != RunStatus::kDone) return status;
  }
  return RunStatus::kDone;
}

RunStatus Invocation::RunOrInterrupt(int at) {
  const Stage& stage = schedule_.stages[at];
  const bool has_restore_point = executable_.restore_points_[at] != kNoRestorePoint;
  if (!host_.is_interruptible() || !MayBeAbandoned(stage) || !host_.MayAbandon(has_restore_point)) return RunStage(at);
  const double turns = executable_.turns_[at];
  if (executable_.CyclesOf(at, symbols_) < kCyclesWorthSlicing * turns) {
    // A loop has polls, whose exits lose none of its work.
    const bool should_ask = turns == 1 || has_restore_point || stage.Is<step::Poll>();
    return should_ask && host_.IsInterrupted() ? RunStatus::kSideExit : RunStage(at);
  }
  const Interruption interruption(host_);
  const RunStatus status = RunStage(at);
  return interruption.has_stopped() ? RunStatus::kSideExit : status;
}

RunStatus Invocation::RunStage(int at) {
  if (host_.is_paced()) host_.BeginStage(at);
  return Run(schedule_.stages[at]);
}

RunStatus Invocation::Run(const Stage& stage) {
  // A schedule with labels and jumps has a driver, which takes those steps itself.
  return std::visit(
      Overloaded{[](const step::Label&) { return RunStatus::kDone; },
                 [](const step::Jump&) { return RunStatus::kDone; }, [this](const auto& each) { return Run(each); }},
      stage);
}

RunStatus Invocation::Run(const step::KernelCall& call) {
  return DoneIf(RunKernel(items_ ? LaunchOf(call).Only(*items_) : LaunchOf(call)));
}

RunStatus Invocation::Run(const step::Product& product, const Epilogue* epilogue) {
  Integers batch = EvaluateAll(product.batch, symbols_);
  const int64_t rows = product.rows.Evaluate(symbols_);
  const int64_t columns = product.columns.Evaluate(symbols_);
  int64_t depth = product.depth.Evaluate(symbols_);
  // A sum of no products is one product of no depth.
  if (!batch.empty() && batch[0] == 0 && product.result.address.strides[0] == 0) {
    batch[0] = 1;
    depth = 0;
  }
  if (rows == 0 || columns == 0 || std::ranges::count(batch, 0) != 0) return RunStatus::kDone;
  Integers strides[3];
  MatrixProduct arguments{schedule_.buffers[product.result.buffer].dtype,
                          batch,
                          rows,
                          columns,
                          depth,
                          MatricesOf(product.left, strides[0]),
                          MatricesOf(product.right, strides[1]),
                          MatricesOf(product.result, strides[2]),
                          epilogue,
                          product.block,
                          items_};
  if (depth == 0) {
    // An empty sum is the product of one zero with another.
    static constinit double zero[2] = {};
    strides[0].assign(batch.size(), 0);
    arguments.left = arguments.right = {zero, strides[0], 0, 0};
    arguments.depth = 1;
  }
  executable_.routines_.multiply(arguments);
  return RunStatus::kDone;
}

RunStatus Invocation::Run(const step::Attention& attention) {
  const Integers batch = EvaluateAll(attention.batch, symbols_);
  const int64_t query_count = attention.query_count.Evaluate(symbols_);
  const int64_t value_depth = attention.value_depth.Evaluate(symbols_);
  if (query_count == 0 || value_depth == 0 || std::ranges::count(batch, 0) != 0) return RunStatus::kDone;
  Integers strides[5];
  const Attention arguments{schedule_.buffers[attention.queries.buffer].dtype,
                            batch,
                            query_count,
                            attention.key_count.Evaluate(symbols_),
                            attention.key_depth.Evaluate(symbols_),
                            value_depth,
                            attention.is_causal,
                            MatricesOf(attention.queries, strides[0]),
                            MatricesOf(attention.keys, strides[1]),
                            MatricesOf(attention.values, strides[2]),
                            MatricesOf(attention.bias, strides[3]),
                            MatricesOf(attention.result, strides[4])};
  return DoneIf(suture::Run(arguments, executable_.routines_));
}

RunStatus Invocation::Run(const step::LibraryCall& call) {
  return host_.Call(call.callee, RefsOf(call.operands)) ? RunStatus::kDone : TakeExit(call.exit);
}

RunStatus Invocation::Run(const step::Check& check) {
  return *static_cast<const uint8_t*>(AddressOf(check.condition)) != 0 ? RunStatus::kDone : TakeExit(check.exit);
}

RunStatus Invocation::Run(const step::Poll& poll) {
  return poll.exit.number == 0 || host_.Poll() ? RunStatus::kDone : TakeExit(poll.exit);
}

RunStatus Invocation::Run(const step::Bind& bind) {
  tables_->symbols[bind.symbol] = *static_cast<const int64_t*>(AddressOf(bind.value));
  return RunStatus::kDone;
}

RunStatus Invocation::Run(const step::Swap& swap) {
  std::swap(tables_->buffers[swap.first], tables_->buffers[swap.second]);
  std::swap(tables_->capacities[swap.first], tables_->capacities[swap.second]);
  return RunStatus::kDone;
}

RunStatus Invocation::Run(const step::Alloc& alloc) {
  const int index = alloc.buffer;
  const Buffer& buffer = schedule_.buffers[index];
  void*& address = tables_->buffers[index];
  if (!schedule_.IsTemporary(index)) {
    address = host_.Allocate(index - schedule_.input_count, RefOf({{index, {buffer.strides, 0}}, buffer.shape}));
    return DoneIf(address != nullptr);
  }
  return Enlarge(index, buffer.element_count.TryEvaluate(symbols_).value_or(INT64_MAX), /*keeps_contents=*/false);
}

RunStatus Invocation::Run(const step::Reserve& reserve) {
  const int64_t count = *static_cast<const int64_t*>(AddressOf(reserve.count));
  return Enlarge(reserve.buffer, std::max(count, kLeastReserved), /*keeps_contents=*/true);
}

RunStatus Invocation::Enlarge(int buffer, int64_t count, bool keeps_contents) {
  int64_t& capacity = tables_->capacities[buffer];
  if (count <= capacity) return RunStatus::kDone;
  const int64_t element_bytes = executable_.element_bytes_[buffer];
  const int64_t old_bytes = capacity * element_bytes;
  capacity = std::max(count, capacity + (keeps_contents ? capacity : capacity / 2));
  int64_t bytes = 0;
  if (__builtin_mul_overflow(capacity, element_bytes, &bytes)) return RunStatus::kOutOfMemory;
  void*& address = tables_->buffers[buffer];
  const auto release = [&] {
    std::erase_if(tables_->late_memory, [&](const auto& memory) { return memory->data() == address; });
  };
  if (!keeps_contents) release();
  auto larger = std::make_unique<Scratch>(bytes);
  if (larger->data() == nullptr) return RunStatus::kOutOfMemory;
  if (keeps_contents) {
    std::memcpy(larger->data(), address, old_bytes);
    release();
  }
  address = tables_->late_memory.emplace_back(std::move(larger))->data();
  return RunStatus::kDone;
}

RunStatus Invocation::Run(const stage::ProductWithEpilogue& both) {
  const LoopNest& nest = schedule_.NestOf(both.epilogue);
  Integers column_bytes;
  for (int i = 0; i < nest.operand_count; ++i) {
    column_bytes.push_back(nest.ColumnStride(i).Evaluate(symbols_) *
                           executable_.element_bytes_[both.epilogue.operands[i].buffer]);
  }
  const KernelEpilogue epilogue(LaunchOf(both.epilogue), std::move(column_bytes),
                                nest.extents.back().Evaluate(symbols_));
  return Run(both.product, &epilogue);
}

RunStatus Invocation::Run(const stage::Wavefront& wavefront) {
  int64_t window_bytes_per_slab = 0;
  const auto in_slabs = [&](const step::KernelCall& call) {
    SlabLaunch slabs{LaunchOf(call), executable_.kernels_[call.kernel].slabs.Evaluate(symbols_)};
    const LoopNest& nest = schedule_.NestOf(call);
    for (const Instruction& access : nest.instructions) {
      if (access.memory < 0 || access.memory >= nest.operand_count) continue;
      if (!schedule_.buffers[call.operands[access.memory].buffer].is_rolling_window) continue;
      slabs.window_operand = access.memory;
      window_bytes_per_slab = nest.SlabStride(access).Evaluate(symbols_) * ByteSize(access.dtype);
    }
    return slabs;
  };
  SlabLaunch first = in_slabs(wavefront.first);
  SlabLaunch second = in_slabs(wavefront.second);
  return DoneIf(
      RunWavefront(std::move(first), std::move(second), wavefront.lag.Evaluate(symbols_), window_bytes_per_slab));
}

RunStatus Invocation::Run(const stage::BatchTiles& tiles) {
  int64_t bytes_per_item = 0;
  for (const auto& window : tiles.windows) bytes_per_item += WholeCacheLines(window.bytes_per_item);
  const auto run_tile = [&](const BatchRange& items, std::byte* memory) {
    // Each window starts where it would if it held the whole batch, so that the steps' addresses stay as they are.
    absl::InlinedVector<void*, 32> buffers = tables_->buffers;
    for (const auto& window : tiles.windows) {
      buffers[window.buffer] = memory - items.begin * window.bytes_per_item;
      memory += (items.end - items.begin) * WholeCacheLines(window.bytes_per_item);
    }
    Invocation tile(executable_, host_, buffers.data(), symbols_);
    tile.items_ = items;
    return std::ranges::all_of(tiles.stages, [&](const Stage& inner) { return tile.Run(inner) == RunStatus::kDone; });
  };
  return DoneIf(RunInTiles(tiles.items.Evaluate(symbols_), bytes_per_item, run_tile));
}

RunStatus Invocation::TakeExit(const HostExit& exit) {
  if (exit.number != 0) host_.Exit(exit.number, RefsOf(exit.kept));
  return RunStatus::kSideExit;
}

Launch Invocation::LaunchOf(const step::KernelCall& call) const {
  const Executable::Kernel& kernel = executable_.kernels_[call.kernel];
  const int64_t elements = kernel.elements.Evaluate(symbols_);
  Launch launch{.function = reinterpret_cast<KernelFunction>(kernel.code.function),
                .operands = {},
                .symbols = symbols_.data(),
                .units = kernel.units.Evaluate(symbols_),
                .row_bytes = kernel.row_bytes.Evaluate(symbols_),
                .elements = elements,
                .cycles = static_cast<double>(elements) * kernel.cycles_per_element};
  for (const Access& operand : call.operands) launch.operands.push_back(AddressOf(operand));
  return launch;
}

void* Invocation::AddressOf(const Access& access) const {
  return static_cast<std::byte*>(buffers_[access.buffer]) +
         access.address.offset.Evaluate(symbols_) * executable_.element_bytes_[access.buffer];
}

MatrixBatch Invocation::MatricesOf(const Access& access, Integers& strides) const {
  strides = EvaluateAll(access.address.strides, symbols_);
  const size_t batch_rank = strides.size() - 2;
  return {AddressOf(access), absl::MakeConstSpan(strides).first(batch_rank), strides[batch_rank], strides.back()};
}

ArrayRef Invocation::RefOf(const HostArray& array) const {
  return {schedule_.buffers[array.access.buffer].dtype, AddressOf(array.access), EvaluateAll(array.shape, symbols_),
          EvaluateAll(array.access.address.strides, symbols_)};
}

absl::InlinedVector<ArrayRef, 4> Invocation::RefsOf(const std::vector<HostArray>& arrays) const {
  absl::InlinedVector<ArrayRef, 4> refs;
  for (const HostArray& array : arrays) refs.push_back(RefOf(array));
  return refs;
}

}  // namespace suture
