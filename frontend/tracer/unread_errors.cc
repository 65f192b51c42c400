#include "frontend/tracer/unread_errors.h"

#include "frontend/ops/warning_filters.h"
#include "passes/watch_errors.h"

namespace suture {
namespace {

// To test this many elements takes little longer than to look at the filters.
constexpr double kMostElementsToTestAlways = 256;

template <WarningAction kAction>
bool MayTakeAction(Trace& trace, const char* description) {
  const Native may = [](PyObject* const*, size_t) {
    return AtPythonBoundary([] { return PyBool_FromLong(StrictestWarningAction() >= kAction); });
  };
  return trace.Fix(trace.Read(may, {}, description)) == Py_True;
}

}  // namespace

void DecideOnUnreadErrors(Trace& trace, Graph& graph) {
  const UnreadWork work = FindUnreadWork(graph);
  if (work.partly_read_elements > kMostElementsToTestAlways &&
      !MayTakeAction<WarningAction::kShowAlways>(trace, "whether the filters want every RuntimeWarning")) {
    for (NodeId id : work.partly_read) graph.nodes[id].is_strict = false;
  }
  if (!work.spare.empty() &&
      !MayTakeAction<WarningAction::kRaise>(trace, "whether the filters raise a RuntimeWarning")) {
    for (NodeId id : work.spare) graph.nodes[id].is_strict = false;
  }
}

}  // namespace suture
