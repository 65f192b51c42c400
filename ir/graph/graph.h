// A graph is a flat list of typed SSA nodes in program order.
//
// Values are immutable and have no layout. Memory is explicit: `input` and `alloc` are *storages*, `load` reads one as
// it is at that point in the list, and `store` writes one. Only an extent that is the constant 1 broadcasts; a symbolic
// extent never does.
//
// Labels and jumps divide the list into basic blocks. There are no phi nodes: a value that differs between two paths,
// or between the iterations of a loop, goes through an `alloc`. A value whose block has not run is undefined.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/graph/dtype.h"
#include "ir/graph/float_errors.h"
#include "ir/graph/op.h"
#include "ir/symbolic/condition.h"
#include "ir/symbolic/layout.h"

namespace suture {

using NodeId = int32_t;

struct SourcePosition {
  int file = -1;  // This indexes Graph::files.
  int line = 0;
};

struct Node {
  Op op;
  DType dtype = DType::kBool;
  Shape shape;
  absl::InlinedVector<NodeId, 3> args;  // Operands of elementwise ops have the node's shape, or rank 0.
  // A `view` has one entry for each axis of its source. A storage, `load`, `store` or `index` has a single entry, which
  // gives each element's address (or for `index`, its value).
  IndexMap index;
  Axes axes;        // A reduction or scan runs along these, which are in ascending order.
  Scalar constant;  // This is the value of a `constant`, or the typical trip count of a `loop`.
  int number = 0;   // This identifies a label, the symbol that `bind` sets, a callee, or the site of a `fallible`.
  // This numbers the node's side exit. Exit 0 keeps no values: the interpreter repeats the work from the start.
  int exit = 0;
  bool may_wait = false;  // A `check` may be delayed until the next visible effect if only clamped accesses rely on it.
  SourcePosition position;
  Watch watch;
  bool is_strict = false;  // See strict.h.

  int rank() const { return static_cast<int>(shape.size()); }
};

// A vector `alloc` of this extent is *growable*: only its first elements have memory, which it gets by `reserve`, or by
// a `swap` with an alloc of any shape. In such a swap the first operand takes the contents, and the second loses them.
inline constexpr int64_t kGrowableExtent = int64_t{1} << 56;
inline bool IsGrowable(const Shape& shape) { return shape.size() == 1 && shape[0] == kGrowableExtent; }

// A callee is the function that a `call` runs. The call's operands are the arguments, then an alloc for each result,
// then the values that its side exit keeps.
struct Callee {
  std::string name;
  int argument_count = 0;
  int result_count = 0;
  std::shared_ptr<const void> function;  // Only the host knows its type.
  // If there is a subroutine (see subroutine.h), this many of the arguments, the last ones, are for it alone.
  std::optional<int> subroutine_arguments;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<NodeId> inputs;
  std::vector<std::string> input_names;
  // Each output is a new array. An `alloc` is returned with its own strides, and a value in row-major order.
  std::vector<NodeId> outputs;
  // If this is false, an input that is stored to shares no memory with any other input.
  bool inputs_may_alias = false;

  std::vector<Callee> callees;
  std::vector<std::string> symbol_names;
  std::vector<int64_t> symbol_hints;  // These are typical values, for tuning.
  std::vector<Range> symbol_ranges;   // The guards ensure these in every run. A symbol without an entry is unbounded.
  std::vector<std::string> files;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }

  // Returns the strides of the array that holds output `id`.
  Strides OutputStrides(NodeId id) const {
    return nodes[id].op == Op::kAlloc ? nodes[id].index[0].strides : RowMajorStrides(nodes[id].shape);
  }
  bool IsStoredTo(NodeId storage) const {
    for (const Node& node : nodes) {
      if (node.op == Op::kStore && node.args[0] == storage) return true;
    }
    return false;
  }
};

}  // namespace suture
