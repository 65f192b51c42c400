// A flat list of typed SSA nodes in program order.
//
// Values are immutable and have no layout. Memory is explicit: `input` and `alloc` are storages, `load` reads one as
// it is at that point of the list, and `store` writes one. Only the constant 1 broadcasts: a symbolic extent never
// does.
//
// Labels and jumps divide the list into blocks. There are no phi nodes: what differs between two paths, or between the
// turns of a loop, goes through an `alloc`. A value whose block has not run is arbitrary.
#pragma once

#include <cstdint>
#include <memory>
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
  int file = -1;  // Into Graph::files.
  int line = 0;
};

struct Node {
  Op op;
  DType dtype = DType::kBool;
  Shape shape;
  absl::InlinedVector<NodeId, 3> args;  // Operands of elementwise ops have the node's shape, or rank 0.
  // `view`: one entry per axis of the source. Storages, `load`, `store` and `index`: one, an element's address.
  IndexMap index;
  Axes axes;              // Of a reduction, ascending.
  Scalar constant;        // Of `constant`. For a `loop`, a typical number of turns.
  int number = 0;         // Of a label, the symbol that `bind` sets, a callee, or the site of a `fallible`.
  int exit = 0;           // Of the side exit. Exit 0 repeats the graph's work from its start, and keeps nothing.
  bool may_wait = false;  // Of a `check` that only clamped accesses rely on, so that their work may come first.
  SourcePosition position;
  Watch watch;
  bool is_strict = false;  // See strict.h.

  int rank() const { return static_cast<int>(shape.size()); }
};

// What a `call` runs. Its operands are the arguments, then an alloc for each result, then what its exit keeps.
struct Callee {
  std::string name;
  int argument_count = 0;
  int result_count = 0;
  std::shared_ptr<const void> function;  // Only the host knows its type.
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<NodeId> inputs;
  std::vector<std::string> input_names;
  // Each is a new array: an `alloc` with its strides, or a value in row-major order.
  std::vector<NodeId> outputs;
  // If false, an input that is stored to shares no memory with any other.
  bool inputs_may_alias = false;

  std::vector<Callee> callees;
  std::vector<std::string> symbol_names;
  std::vector<int64_t> symbol_hints;  // Typical values, for tuning.
  std::vector<Range> symbol_ranges;   // What guards ensure in every run. Those that are missing may be anything.
  std::vector<std::string> files;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }

  // The strides of the array that an output is returned in.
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
