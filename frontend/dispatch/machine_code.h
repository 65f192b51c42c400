// Compiles a graph to machine code, as the user's settings and environment ask.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "backend/compiler.h"
#include "frontend/settings.h"

namespace suture {

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

// Each function below throws std::runtime_error if suture fails, and PythonError if a signal handler or a warning
// raises.
std::shared_ptr<const Executable> CompileToMachineCode(const Graph& graph, const CodeOptions& options);
std::string ListMachineCode(const Graph& graph, const CodeOptions& options, Listing listing);
Tiling TilingOf(const CodeOptions& options);

}  // namespace suture
