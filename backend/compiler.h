// From a graph to machine code in this process.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "backend/target.h"
#include "ir/graph.h"
#include "passes/pipeline.h"
#include "runtime/executable.h"

namespace suture {

// A kernel that another live executable has is not compiled again. Safe to call from any thread.
absl::StatusOr<std::shared_ptr<const Executable>> Compile(const Graph& graph, const Target& target,
                                                          const PassLog& log = {});

enum class Listing : uint8_t { kLlvmIr, kAssembly };

// The code that Compile gives for `graph`, generated anew.
absl::StatusOr<std::string> ListCode(const Graph& graph, const Target& target, Listing listing);

}  // namespace suture
