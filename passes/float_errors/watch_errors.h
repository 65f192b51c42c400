// Makes a graph record which of its `fallible` operations have had which errors.
//
//   %q = div %a, %b                   %q = div %a, %b watch(table, 0)
//   fallible %q, %a, %b site(0)  =>   %r = remainder %i, %j
//   %r = remainder %i, %j             %zero = eq %j, 0
//   fallible %r, %i, %j site(1)       store %flag, or (load %flag), (max %zero)
//
// A primitive gets a watch, which costs a kernel one test of its result. Any other operation gets its condition written
// out, with a further output as its flag. Most errors need neither in a usual run, since the processor's status flags
// tell when there has been one.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "ir/graph/graph.h"

namespace suture {

struct ErrorSite {
  ErrorRule rule;
  FloatErrors possible;  // No other error is looked for.

  bool operator==(const ErrorSite&) const = default;
};

enum class Coverage : uint8_t {
  kWhatStatusMisses,  // Any error sets a flag or the processor's status, but it may take another run to tell which.
  kEverything,
};

// The flags are a table of bytes that starts as zeros.
struct WatchedGraph {
  struct Flag {
    std::vector<int> sites;  // Equal operations share a flag. It is empty if the flag only calls for another run.
    FloatError error;
  };
  Graph graph;
  std::vector<Flag> flags;
  // If this is true, the graph has a further symbol, which holds the address of the table.
  bool has_watches = false;
  // The graph has a further output for each flag from this one on.
  size_t first_output_flag = 0;
  std::vector<int> uncovered_sites;  // These may have an error that sets no flag with their number.
};

// The reference evaluator ignores watches, so it needs `uses_watches` to be false.
WatchedGraph WatchErrors(Graph graph, absl::Span<const ErrorSite> sites, Coverage coverage, bool uses_watches);

// Guesses how many more cycles a run takes if it covers everything.
double CyclesToWatch(const Graph& graph);

// These are the `fallible` nodes that cause further work only because they are strict.
struct UnreadWork {
  std::vector<NodeId> partly_read;  // A scalar outside all loops counts as such, since it is as cheap to test.
  double partly_read_elements = 0;  // A typical run has this many in their results.
  // These are scalars of loops that only some paths use, and results that nothing reads although their sites have other
  // work, as in the earlier turns of an unrolled loop.
  std::vector<NodeId> spare;
};
UnreadWork FindUnreadWork(const Graph& graph);

// Leaves every `fallible` dead, and renumbers nothing. True if there was one.
bool ForgetErrors(Graph& graph);

}  // namespace suture
