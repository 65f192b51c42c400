// Holds the subroutines that one run of a graph may use, and the random generators that it has borrowed for them.
//
// A generator is borrowed at the first draw from it: its lock is taken, and the run keeps the GIL. So no other thread
// draws in between, and no update is lost. The loan ends before any Python code runs, since that may use the generator.
#pragma once

#include <vector>

#include "absl/container/inlined_vector.h"
#include "frontend/guards/guard_program.h"
#include "ir/graph/graph.h"
#include "ir/graph/host.h"

namespace suture {

class SubroutineTable {
 public:
  explicit SubroutineTable(const Graph& graph) : graph_(graph) {}

  // Returns the entries for Host::Subroutines. They never move.
  Subroutine* entries();
  // Makes the callee's subroutine ready, and calls it. Returns false if the library must be called instead. The caller
  // holds the GIL if the callee has an effect.
  bool Try(int callee, absl::Span<const ArrayRef> operands, const Registers* registers);
  // This must be called before the GIL is given up.
  void ReturnLoans() {
    if (!borrowers_.empty()) EndLoans();
  }

 private:
  bool Prepare(int callee, const Registers* registers);
  bool TakeLock(PyObject* lock);
  void EndLoans();

  const Graph& graph_;
  std::vector<Subroutine> entries_;
  absl::InlinedVector<int, 8> borrowers_;  // A random generator is on loan to each of these callees.
  absl::InlinedVector<Ref, 2> locks_;
};

}  // namespace suture
