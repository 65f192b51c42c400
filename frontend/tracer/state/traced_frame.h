// Defines a frame of the traced program, with what the tracer records about its call.
#pragma once

#include <cstdint>
#include <optional>

#include "frontend/interpreter/frame.h"
#include "frontend/tracer/state/object.h"

namespace suture {

struct TracedFrame : Frame<Object*> {
  int64_t call_step = -1;  // This step pushed the frame, or it is -1 if the region starts inside the frame.
  int first_pc = -1;       // The region then starts at this instruction.
  int64_t array_operations_before = 0;
  bool is_compiled = false;   // The function is itself compiled, so a real call of it would have regions too.
  bool is_fullgraph = false;  // The function is itself compiled with `fullgraph`.

  // Loop describes the outermost unrolled loop that has taken its back edge, with the size of the trace when it first
  // did.
  struct Loop {
    int first_pc;
    int last_pc;
    int64_t step;
    int64_t effort;
    int64_t nodes;
    int64_t guards;
    int64_t tensor_calls;
    int64_t turns = 0;
  };
  std::optional<Loop> loop;

  // A native recursion (see recursion.cc) takes steps of its own: one after a call has entered the frame, and others
  // between the function's last instructions and its return.
  enum class Phase : uint8_t { kRunning, kEntered, kDispatching, kCalling, kReturned };
  Phase phase = Phase::kRunning;
  int64_t branches_before = 0;      // This is Budget::branches_on_data at the call.
  uint64_t dispatched_formats = 0;  // This has a bit for each.
  Objects pinned;

  // Only a generator's frame has the rest.
  Arguments arguments;
  Object* generator = nullptr;
  Operation resumed_by = Operation::kNext;
  Object* handled_on_entry = nullptr;
};

}  // namespace suture
