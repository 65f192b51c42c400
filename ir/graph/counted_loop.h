// Builds a loop that counts from 0, out of the graph's labels and jumps.
//
//   store %counter, 0
//   loop @0
//     bind (load %counter) as i
//     unless i < count jump @1
//     body(i)
//     store %counter, i + 1
//     jump @0
//   label @1
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "ir/graph/builder.h"

namespace suture {

// Returns a condition on sizes as a bool of rank 0.
Value ConditionValue(Builder& builder, const Condition& condition);

// `turns` is a typical value of `count`. `bind` makes a new symbol from the counter and a typical value of it, since
// the caller knows where symbols are kept. The body may run without a loop if `count` is 1.
void ForEachIndex(Builder& builder, const SymInt& count, int64_t turns, absl::FunctionRef<SymInt(Value, int64_t)> bind,
                  absl::FunctionRef<void(const SymInt&)> body);

struct LoopExit {
  int label;

  void Unless(Value goes_on) const { JumpUnless(goes_on, label); }
};
// Builds a loop that runs its body, typically a few times, until that takes the exit.
void Repeat(Builder& builder, absl::FunctionRef<void(const LoopExit&)> body);

}  // namespace suture
