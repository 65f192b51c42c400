#include "frontend/tracer/state/array_library.h"

#include "frontend/tracer/state/trace.h"

namespace suture {
namespace {

// Returns the first answer that is not null.
template <typename Method, typename Argument>
PyObject* AskEach(const Trace& trace, Method method, Argument argument) {
  for (const auto& library : trace.libraries) {
    if (PyObject* answer = (*library.*method)(argument)) return answer;
  }
  return nullptr;
}

}  // namespace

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

PyObject* MakerFor(const Trace& trace, ArrayKind array_kind) {
  return AskEach(trace, &ArrayLibrary::MakerFor, array_kind);
}

PyObject* HelperFor(const Trace& trace, ExitHelper job) { return AskEach(trace, &ArrayLibrary::HelperFor, job); }

PyObject* DTypeObject(const Trace& trace, DType dtype) { return AskEach(trace, &ArrayLibrary::DTypeObject, dtype); }

}  // namespace suture
