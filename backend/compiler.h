// Compiles a graph to machine code in this process: runs the passes, then generates and links each kernel.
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
  std::optional<Block> tile;  // This and `block` override the default sizes, as in Tiling.
  std::optional<Block> block;
  bool autotunes = false;  // This is ignored if `block` is given.
  const DiskCache* disk = nullptr;
  PassLog log;
  // Reports how many steps have been tuned. If it returns false, the remaining steps stay untuned.
  std::function<bool(int done, int total)> on_tuned;

  Tiling TilingFor(const Target& target) const { return {target.vector_bytes(), tile, block}; }
};

// Reuses the machine code of any kernel that another live executable has. It is safe to call from any thread.
absl::StatusOr<std::shared_ptr<const Executable>> Compile(const Graph& graph, const Target& target,
                                                          const CompileOptions& options = {});
// Generates code for a schedule whose buffers have been planned. `hints` are typical values of its symbols.
absl::StatusOr<std::shared_ptr<const Executable>> Assemble(Schedule schedule, SymbolValues hints, const Target& target,
                                                           const DiskCache* disk);

enum class Listing : uint8_t { kLlvmIr, kAssembly };

// Returns a listing of the code that Compile gives for `graph`. It bypasses the caches and generates the code again.
absl::StatusOr<std::string> ListCode(const Graph& graph, const Target& target, Listing listing,
                                     const CompileOptions& options = {});

}  // namespace suture
