// Instruments a graph to record which of its `fallible` operations have had which floating-point errors.
//
//   %q = div %a, %b                   %q = div %a, %b watch(table, 0)
//   fallible %q, %a, %b site(0)  =>   %r = remainder %i, %j
//   %r = remainder %i, %j             %zero = eq %j, 0
//   fallible %r, %i, %j site(1)       store %flag, or (load %flag), (max %zero)
//
// A primitive gets a *watch*, which costs its kernel one test of the result. Any other operation gets its error
// condition as explicit nodes, and an extra output as its flag. Most errors need neither in a normal run, since the
// processor's status flags show that one has occurred.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "ir/graph/graph.h"

namespace suture {

// A *warning site* is one operation of the user's program that can warn. Each `fallible` node has the number of its
// site, and SiteErrors says which errors to look for there.
struct SiteErrors {
  ErrorRule rule;
  FloatErrors possible;  // No other error is looked for.

  bool operator==(const SiteErrors&) const = default;
};

enum class Coverage : uint8_t {
  kWhatStatusMisses,  // Every error sets a flag or the processor's status, but finding its site may take another run.
  kEverything,
};

// The flags are a table of bytes, which must start as zeros.
struct WatchedGraph {
  struct Flag {
    std::vector<int> sites;  // Equal operations share a flag. A flag without sites only asks for another run.
    FloatError error;
  };
  Graph graph;
  std::vector<Flag> flags;
  // If this is true, the graph has an extra symbol, which holds the address of the table.
  bool has_watches = false;
  // Each flag from this index on is an extra output of the graph.
  size_t first_output_flag = 0;
  std::vector<int> uncovered_sites;  // These sites may have an error that sets none of their own flags.
};

// The reference evaluator ignores watches, so it needs `uses_watches` to be false.
WatchedGraph WatchErrors(Graph graph, absl::Span<const SiteErrors> sites, Coverage coverage, bool uses_watches);

// Estimates the extra cycles of a run with Coverage::kEverything.
double CyclesToWatch(const Graph& graph);

// This lists the `fallible` nodes that cause extra work only because they are strict.
struct UnreadWork {
  std::vector<NodeId> partly_read;  // A scalar outside all loops counts as partly read, since it is as cheap to test.
  double partly_read_elements = 0;  // This is the size of their results in a typical run.
  // These are scalars in loops that only some paths use, and unread results whose sites are also computed elsewhere, as
  // in the earlier iterations of an unrolled loop.
  std::vector<NodeId> redundant;
};
UnreadWork FindUnreadWork(const Graph& graph);

// Replaces every `fallible` by a dead constant, so no node is renumbered. Returns whether there was one.
bool ForgetErrors(Graph& graph);

}  // namespace suture
