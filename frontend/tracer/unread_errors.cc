#include "frontend/tracer/unread_errors.h"

#include "frontend/ops/warning_filters.h"
#include "passes/float_errors/watch_errors.h"

namespace suture {
namespace {

// Testing this many elements takes little longer than looking at the filters.
constexpr double kMostElementsToTestAlways = 256;

}  // namespace

PyObject* WantsAnyWarning(PyObject* const* /*operands*/, size_t /*count*/) {
  return AtPythonBoundary([] { return PyBool_FromLong(StrictestWarningAction() != WarningAction::kIgnore); });
}

void DecideOnUnreadErrors(Trace& trace, Graph& graph) {
  const UnreadWork work = FindUnreadWork(graph);
  std::vector<NodeId> costly = work.redundant;
  if (work.partly_read_elements > kMostElementsToTestAlways)
    costly.insert(costly.end(), work.partly_read.begin(), work.partly_read.end());
  if (costly.empty()) return;
  if (Fix(trace, trace.reads.Read(WantsAnyWarning, {}, "whether the filters want any RuntimeWarning")) == Py_True)
    return;
  for (NodeId id : costly) graph.nodes[id].is_strict = false;
}

}  // namespace suture
