// From a graph to machine code in this process.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "backend/jit/disk_cache.h"
#include "backend/target.h"
#include "ir/graph/graph.h"
#include "passes/pipeline.h"
#include "runtime/executable.h"

namespace suture {

struct CompileOptions {
  std::optional<Block> tile;  // As in Tiling.
  std::optional<Block> block;
  bool autotunes = false;  // Unless there is a `block`.
  const DiskCache* disk = nullptr;
  PassLog log;
  std::function<bool(int done, int total)> on_tuned;  // Counts steps. False leaves the rest as they are.

  Tiling TilingFor(const Target& target) const { return {target.vector_bytes(), tile, block}; }
};

// A kernel that another live executable has is not compiled again. Safe to call from any thread.
absl::StatusOr<std::shared_ptr<const Executable>> Compile(const Graph& graph, const Target& target,
                                                          const CompileOptions& options = {});
// For a schedule whose buffers have been planned. `hints` are typical values of its symbols.
absl::StatusOr<std::shared_ptr<const Executable>> Assemble(Schedule schedule, SymbolValues hints, const Target& target,
                                                           const DiskCache* disk);

enum class Listing : uint8_t { kLlvmIr, kAssembly };

// The code that Compile gives for `graph`, generated anew.
absl::StatusOr<std::string> ListCode(const Graph& graph, const Target& target, Listing listing,
                                     const CompileOptions& options = {});

}  // namespace suture
