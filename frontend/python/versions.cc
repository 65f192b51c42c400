#include "frontend/python/versions.h"

namespace suture {
namespace {

// Every call of a compiled function comes here, so this calls the C function behind `get_tool` directly.
bool IsMonitored() {
  static PyObject* get_tool = nullptr;
  static PyObject* tool_ids[2] = {};
  if (get_tool == nullptr) {
    tool_ids[0] = Import("sys.monitoring.DEBUGGER_ID");
    tool_ids[1] = Import("sys.monitoring.COVERAGE_ID");
    get_tool = Import("sys.monitoring.get_tool");
  }
  const bool is_direct = PyCFunction_Check(get_tool) && PyCFunction_GET_FLAGS(get_tool) == METH_O;
  for (PyObject* id : tool_ids) {
    const Ref name = Ref::Checked(is_direct ? PyCFunction_GET_FUNCTION(get_tool)(PyCFunction_GET_SELF(get_tool), id)
                                            : PyObject_CallOneArg(get_tool, id));
    if (name.get() != Py_None) return true;
  }
  return false;
}

}  // namespace

bool IsWatchedByTool() {
  constexpr bool kHasMonitoring = PY_MINOR_VERSION >= 12;
  return (PyThreadState_Get()->c_tracefunc != nullptr || (kHasMonitoring && IsMonitored())) && !ignores_tools;
}

bool HoldsGil(const PyThreadState* thread) {
#if PY_VERSION_HEX >= 0x030C0000
  return thread->_status.active != 0;
#else
  return _PyThreadState_UncheckedGet() == thread;
#endif
}

bool IsLazyImport(PyObject* value) {
  if constexpr (PY_MINOR_VERSION < 15) return false;
  static PyObject* type = nullptr;
  if (type == nullptr) type = Import("types.LazyImportType");
  return Py_IS_TYPE(value, AsType(type));
}

}  // namespace suture
