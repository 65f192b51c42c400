#include "runtime/executable.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"

namespace suture {
namespace {

// Below this, waking another thread costs more than it saves.
constexpr double kLeastCyclesToShare = 120'000;
constexpr double kCyclesPerRange = 15'000;
constexpr size_t kAlignment = 64;

using Integers = absl::InlinedVector<int64_t, 6>;

Integers EvaluateAll(absl::Span<const SymInt> values, SymbolValues symbols) {
  Integers result;
  for (const SymInt& value : values) result.push_back(value.Evaluate(symbols));
  return result;
}

}  // namespace

struct Executable::Call {
  const Executable& executable;
  absl::Span<void* const> arrays;
  absl::Span<std::byte* const> slots;
  SymbolValues symbols;

  void* AddressOf(const Access& access) const {
    const Schedule& schedule = executable.schedule_;
    void* start =
        schedule.IsTemporary(access.buffer) ? slots[schedule.buffers[access.buffer].slot] : arrays[access.buffer];
    return static_cast<std::byte*>(start) +
           access.address.offset.Evaluate(symbols) * executable.element_bytes_[access.buffer];
  }
};

Executable::Executable(Schedule schedule, std::vector<KernelCode> code, MatmulFunction matmul, int vector_bytes)
    : schedule_(std::move(schedule)), matmul_(matmul) {
  for (size_t i = 0; i < code.size(); ++i) {
    const LoopNest& nest = schedule_.kernels[i];
    kernels_.push_back({std::move(code[i]), ElementCount(nest.UnitShape()), ElementCount(nest.extents),
                        nest.BytesPerRow() * nest.row_count,
                        static_cast<double>(nest.Cost() * nest.WidestElement()) / vector_bytes});
  }
  for (const Buffer& buffer : schedule_.buffers) element_bytes_.push_back(ByteSize(buffer.dtype));
}

double Executable::Cycles(SymbolValues symbols) const {
  double cycles = 0;
  for (const Step& step : schedule_.steps) {
    if (step.kind == Step::Kind::kKernel) {
      const Kernel& kernel = kernels_[step.kernel];
      cycles += static_cast<double>(kernel.elements.Evaluate(symbols)) * kernel.cycles_per_element;
    } else if (step.kind == Step::Kind::kProduct) {
      double products = 1;
      for (const SymInt& extent : step.shape) products *= static_cast<double>(extent.Evaluate(symbols));
      cycles += products / 8;
    }
  }
  return cycles;
}

RunStatus Executable::Run(absl::Span<void* const> arrays, SymbolValues symbols) const {
  if (schedule_.slot_bytes.empty()) return RunSteps({*this, arrays, {}, symbols});
  absl::InlinedVector<size_t, 16> offsets;
  size_t total = 0;
  for (const SymInt& size : schedule_.slot_bytes) {
    offsets.push_back(total);
    const std::optional<int64_t> bytes = size.TryEvaluate(symbols);
    if (!bytes || __builtin_add_overflow(total, (*bytes / kAlignment + 1) * kAlignment, &total))
      return RunStatus::kSideExit;
  }
  const Scratch memory(total);
  if (memory.data() == nullptr) return RunStatus::kSideExit;
  absl::InlinedVector<std::byte*, 16> slots;
  for (size_t offset : offsets) slots.push_back(memory.data() + offset);
  return RunSteps({*this, arrays, slots, symbols});
}

RunStatus Executable::RunSteps(const Call& call) const {
  for (const Step& step : schedule_.steps) {
    switch (step.kind) {
      case Step::Kind::kKernel:
        if (!RunKernel(step, call)) return RunStatus::kOutOfMemory;
        break;
      case Step::Kind::kProduct: RunProduct(step, call); break;
      case Step::Kind::kCheck:
        if (*static_cast<const uint8_t*>(call.AddressOf(step.operands[0])) == 0) return RunStatus::kSideExit;
        break;
    }
  }
  return RunStatus::kDone;
}

bool Executable::RunKernel(const Step& step, const Call& call) const {
  const Kernel& kernel = kernels_[step.kernel];
  absl::InlinedVector<void*, 16> operands;
  for (const Access& operand : step.operands) operands.push_back(call.AddressOf(operand));
  const int64_t units = kernel.units.Evaluate(call.symbols);
  const int64_t row_bytes = kernel.row_bytes.Evaluate(call.symbols);

  std::atomic<bool> had_memory = true;
  const auto run = [&](int64_t begin, int64_t end) {
    if (row_bytes == 0) return kernel.code.function(operands.data(), call.symbols.data(), begin, end, nullptr);
    const Scratch rows(row_bytes);
    if (rows.data() == nullptr) return had_memory.store(false, std::memory_order_relaxed);
    kernel.code.function(operands.data(), call.symbols.data(), begin, end, rows.data());
  };
  const double cycles = static_cast<double>(kernel.elements.Evaluate(call.symbols)) * kernel.cycles_per_element;
  if (units == 1 || cycles < kLeastCyclesToShare) {
    run(0, units);
  } else {
    ParallelFor(units,
                std::max<int64_t>(static_cast<int64_t>(static_cast<double>(units) * kCyclesPerRange / cycles), 1), run);
  }
  return had_memory.load(std::memory_order_relaxed);
}

void Executable::RunProduct(const Step& step, const Call& call) const {
  const Integers extents = EvaluateAll(step.shape, call.symbols);
  const size_t batch_rank = extents.size() - 3;
  Integers strides[3];
  const auto matrices = [&](int i) -> MatrixBatch {
    strides[i] = EvaluateAll(step.operands[i].address.strides, call.symbols);
    return {call.AddressOf(step.operands[i]), absl::MakeConstSpan(strides[i]).first(batch_rank), strides[i][batch_rank],
            strides[i][batch_rank + 1]};
  };
  matmul_({schedule_.buffers[step.operands[2].buffer].dtype, absl::MakeConstSpan(extents).first(batch_rank),
           extents[batch_rank], extents[batch_rank + 1], extents[batch_rank + 2], matrices(0), matrices(1),
           matrices(2)});
}

}  // namespace suture
