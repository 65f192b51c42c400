#include "frontend/tracer/state/array_library.h"

#include "frontend/tracer/state/trace.h"

namespace suture {

ArrayLibrary* LibraryOf(const Trace& trace, PyTypeObject* type) {
  for (const auto& library : trace.libraries) {
    if (library->HasOperatorsOf(type)) return library.get();
  }
  return nullptr;
}

ArrayLibrary* LibraryOf(Trace& trace, Object* object) { return LibraryOf(trace, TypeOf(trace, object)); }

const GradientFacts& GradientFactsOf(const Trace& trace, const Storage& storage) {
  for (const auto& library : trace.libraries) {
    if (const GradientFacts* facts = library->FindGradientFacts(storage)) return *facts;
  }
  static const GradientFacts none;
  return none;
}

PyObject* MakerFor(const Trace& trace, Holder holder) {
  for (const auto& library : trace.libraries) {
    if (PyObject* maker = library->MakerFor(holder)) return maker;
  }
  return nullptr;
}

}  // namespace suture
