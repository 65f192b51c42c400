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
  static const GradientFacts none;
  const GradientFacts* facts = AskEach(trace.libraries, &ArrayLibrary::FindGradientFacts, storage);
  return facts != nullptr ? *facts : none;
}

}  // namespace suture
