// Holds the user's settings: the arguments of `suture.compile`, and SUTURE_LOG.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "frontend/python/ref.h"
#include "ir/schedule/block.h"

namespace suture {

// CodeOptions are the settings that affect the machine code of a graph.
struct CodeOptions {
  std::optional<Block> tile;
  std::optional<Block> block;
  bool autotunes = false;
};

struct Settings {
  enum class Backend : uint8_t { kLlvm, kReference, kCustom };
  bool fullgraph = false;
  std::optional<bool> dynamic;
  Backend backend = Backend::kLlvm;
  Ref custom_backend;  // This callable takes a graph and example inputs.
  Ref fx_backend;      // If this is not null, PyTorch's operators go to it: see `_fx_backend.py`.
  CodeOptions code;
  int recompile_limit = 0;
  bool back_off = true;
  bool has_fullgraph_limits = false;  // The size limits of `fullgraph` apply, though it is off so that all breaks show.
  bool allows_all_breaks = false;     // Breaks are allowed even in callees that are compiled with `fullgraph`.
};

enum class Topic : uint8_t { kBreaks, kRecompiles, kGuards, kGraph, kPasses, kLlvm, kAssembly };
inline constexpr const char* kTopicNames[] = {"breaks", "recompiles", "guards", "graph", "passes", "llvm", "asm"};

inline bool logged_topics[std::size(kTopicNames)] = {};

inline bool IsLogged(Topic topic) { return logged_topics[static_cast<int>(topic)]; }

inline void Log(Topic topic, absl::FunctionRef<std::string()> message) {
  if (IsLogged(topic)) PySys_FormatStderr("[suture %s] %s\n", kTopicNames[static_cast<int>(topic)], message().c_str());
}

}  // namespace suture
