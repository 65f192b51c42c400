// An invocation is one run of an executable: it holds the addresses of the buffers and the values of the symbols, and
// runs stages.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "runtime/executable.h"
#include "runtime/scratch.h"

namespace suture {

class Invocation {
 public:
  // A schedule whose steps bind symbols or move buffers needs copies of the caller's tables that it can change.
  struct Tables {
    absl::InlinedVector<void*, 32> buffers;
    absl::InlinedVector<int64_t, 16> symbols;
    absl::InlinedVector<int64_t, 32> capacities;  // Each late temporary has room for this many elements.
    std::vector<std::unique_ptr<Scratch>> late_memory;
  };

  // If there are `tables`, then `buffers` and `symbols` point into them.
  Invocation(const Executable& executable, Host& host, void* const* buffers, SymbolValues symbols,
             Tables* tables = nullptr)
      : executable_(executable),
        schedule_(executable.schedule()),
        host_(host),
        buffers_(buffers),
        symbols_(symbols),
        tables_(tables) {}

  RunStatus RunAll();

 private:
  RunStatus RunOrInterrupt(int at);
  RunStatus RunStage(int at);

  RunStatus Run(const Stage& stage);
  RunStatus Run(const step::KernelCall& call);
  RunStatus Run(const step::Product& product, const Epilogue* epilogue = nullptr);
  RunStatus Run(const step::Attention& attention);
  RunStatus Run(const step::LibraryCall& call);
  RunStatus Run(const step::Check& check);
  RunStatus Run(const step::Poll& poll);
  RunStatus Run(const step::Bind& bind);
  RunStatus Run(const step::Swap& swap);
  RunStatus Run(const step::Alloc& alloc);
  RunStatus Run(const step::Reserve& reserve);
  RunStatus Run(const stage::ProductWithEpilogue& both);
  RunStatus Run(const stage::Wavefront& wavefront);
  RunStatus Run(const stage::BatchTiles& tiles);

  RunStatus Enlarge(int buffer, int64_t count, bool keeps_contents);
  RunStatus TakeExit(const HostExit& exit);
  Launch LaunchOf(const step::KernelCall& call) const;
  void* AddressOf(const Access& access) const;
  // The result points into `strides`.
  MatrixBatch MatricesOf(const Access& access, Integers& strides) const;
  ArrayRef RefOf(const HostArray& array) const;
  absl::InlinedVector<ArrayRef, 4> RefsOf(const std::vector<HostArray>& arrays) const;

  const Executable& executable_;
  const Schedule& schedule_;
  Host& host_;
  void* const* buffers_;
  SymbolValues symbols_;
  Tables* tables_;
  std::optional<BatchRange> items_;  // Inside batch tiles, the steps work on only these items.
};

}  // namespace suture
