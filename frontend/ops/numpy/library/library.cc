#include "frontend/ops/numpy/library/library.h"

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/library/library_call.h"

namespace suture::numpy {
namespace {

// Returns null if there is no model, or if it breaks the graph.
Object* TryNative(const Model& native, Trace& trace, const Arguments& arguments) {
  try {
    return native ? native(trace, arguments) : nullptr;
  } catch (const Stop& stop) {
    if (stop.kind != Stop::Kind::kBreak) throw;
    return nullptr;
  }
}

void AddRow(ModelTable& table, const LibraryRow& row) {
  PyObject* callee = Find(absl::StrCat("numpy.", row.name));
  if (callee == nullptr) return;
  const std::string name = absl::StrCat(absl::StartsWith(row.name, "ndarray.") ? "" : "np.", row.name);
  const Model* known = table.Find(callee);
  table.Add(callee, [=, native = known != nullptr ? *known : Model()](Trace& trace, const Arguments& arguments) {
    if (Object* result = TryNative(native, trace, arguments)) return result;
    return RunModel(absl::StrCat("`", name, "`"), [&] {
      LibraryCall call(trace, name, trace.objects.Constant(callee), row.parameters, arguments);
      return call.Emit(row.rule(call));
    });
  });
}

}  // namespace

void AddLibraryCalls(ModelTable& table) {
  for (const auto rows : {FourierRows, LinalgRows, SortingRows, StatisticsRows}) {
    for (const LibraryRow& row : rows()) AddRow(table, row);
  }
}

Object* CallUnlisted(Trace& trace, Object* callee, const Arguments& arguments) {
  for (const auto part : {CallOtherUfunc, CallRandom, CallPythonRandom}) {
    if (Object* result = part(trace, callee, arguments)) return result;
  }
  return nullptr;
}

void LoadSubmodule(PyObject* module, PyObject* name) {
  for (const char* lazy : {"fft", "random"}) {
    if (PyUnicode_CompareWithASCIIString(name, lazy) == 0 && module == Import("numpy"))
      Import(absl::StrCat("numpy.", lazy));
  }
}

}  // namespace suture::numpy
