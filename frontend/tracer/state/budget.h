// Counts the effort spent on a trace and the work that it has captured. Both limit how large a region grows.
#pragma once

#include <cstddef>
#include <cstdint>

namespace suture {

inline constexpr size_t kDeepestInlining = 128;

// Estimates what the uncompiled program does in a region. Steps that have been rewound do not count.
struct PlainWork {
  int64_t instructions = 0;  // Those of the prelude do not count either.
  int64_t array_operations = 0;
  bool has_loop = false;  // Some of those instructions are in a native loop.
};

struct Budget {
  int64_t extra_instructions = 0;  // Work that grows with the size of an object counts as this many instructions.
  int64_t array_operations = 0;
  // A library counts here its operations on tensors. Each earns the region more room, since models are large. If there
  // are any, the exit calls the library to make tensors, which may give up the GIL.
  int64_t tensor_calls = 0;
  int64_t unrolled_turns = 0;
  int64_t branches_on_data = 0;  // This counts the forks of the program's own code, on any path.
  size_t native_depth = 0;       // This many calls are nested within the current instruction.
};

}  // namespace suture
