#include "frontend/tracer/state/models.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "frontend/python/deferred_signals.h"
#include "frontend/python/prelude.h"

namespace suture {

namespace {

// A table is never freed, since another thread's trace may still use one that has been replaced.
const ModelTable* filled = nullptr;
std::optional<MissingSupport> missing_support;

bool IsImported(std::string_view name) {
  PyObject* module = PyDict_GetItem(PyImport_GetModuleDict(), Intern(name));
  PyObject* spec = module != nullptr && PyModule_Check(module)
                       ? PyDict_GetItem(PyModule_GetDict(module), Intern("__spec__"))
                       : nullptr;
  if (spec == nullptr) return false;
  const Ref is_initializing = Ref::Steal(PyObject_GetAttrString(spec, "_initializing"));
  PyErr_Clear();
  return is_initializing.get() != Py_True;
}

}  // namespace

void ModelTable::Add(std::string_view path, Model model) {
  try {
    Add(Import(path), std::move(model));
  } catch (const PythonError&) {
    if (PyErr_ExceptionMatches(PyExc_AttributeError) == 0) throw;
    PyErr_Clear();
  }
}

void ModelTable::Add(PyTypeObject* type, std::string_view method, Model model) {
  PyObject* found = _PyType_Lookup(type, Intern(method));
  if (found != nullptr && (type->tp_base == nullptr || found != _PyType_Lookup(type->tp_base, Intern(method))))
    Add(found, std::move(model));
}

void ModelTable::AddIntrinsic(std::string_view name, size_t count, Model model) {
  Add(Prelude("intrinsics." + std::string(name)), WithArity(count, std::move(model)));
}

void ModelTable::Intercept(PyObject* callee, std::function<Object*(Trace&, const Arguments&, const Model&)> model) {
  const Model* known = Find(callee);
  const Model next = known != nullptr ? *known : [](Trace&, const Arguments&) -> Object* { return nullptr; };
  Add(callee, [next, model = std::move(model)](Trace& trace, const Arguments& arguments) {
    Object* result = model(trace, arguments, next);
    return result != nullptr ? result : next(trace, arguments);
  });
}

const Model* ModelTable::Find(PyObject* callee) const {
  const auto found = models_.find(callee);
  return found != models_.end() ? &found->second : nullptr;
}

PyObject* ModelTable::RoutineFor(PyObject* callee) const {
  const auto found = routines_.find(callee);
  return found != routines_.end() ? found->second : nullptr;
}

void ModelTable::ReadPrelude() {
  const auto items = [](PyObject* list) {
    return absl::MakeSpan(PySequence_Fast_ITEMS(list), PySequence_Fast_GET_SIZE(list));
  };
  for (PyObject* callee : items(Prelude("registry.PURE"))) pure_.insert(callee);
  for (PyObject* callee : items(Prelude("registry.READ_ONLY"))) read_only_.insert(callee);
  for (PyObject* type : items(Prelude("registry.PURE_TYPES"))) pure_types_.insert(type);
  for (PyObject* code : items(Prelude("registry.DISABLING"))) disabling_.insert(code);
  for (PyObject* pair : items(Prelude("registry.ROUTINES"))) routines_[items(pair)[0]] = items(pair)[1];
}

const ModelTable& Models() {
  if (filled != nullptr) return *filled;
  auto table = std::make_unique<ModelTable>();  // Filling it may let in another thread, which makes its own.
  for (const auto add : {AddAttributeModels, AddBookkeepingModels, AddBuiltinModels, AddContextVariableModels,
                         AddDictModels, AddGeneratorModels, AddInstanceModels, AddIterationModels, AddNumberModels,
                         AddOperatorModels, AddSequenceModels, AddSetModels, AddShortcuts}) {
    add(*table);
  }
  for (const LibraryModels& library : AllLibraryModels()) {
    if (library.module == nullptr) library.add(*table);
  }
  table->ReadPrelude();
  if (filled == nullptr) filled = table.release();
  return *filled;
}

void ModelNewLibraries() {
  static absl::flat_hash_set<const LibraryModels*>& loaded = *new absl::flat_hash_set<const LibraryModels*>;
  for (const LibraryModels& library : AllLibraryModels()) {
    if (library.module == nullptr || loaded.contains(&library)) continue;
    const std::string_view module = library.module;
    if (!IsImported(module) || !IsImported(module.substr(0, module.find('.')))) continue;
    if (missing_support && library.explain != nullptr) continue;
    auto table = std::make_unique<ModelTable>(Models());
    const DeferredSignals deferred;
    try {
      library.add(*table);
    } catch (const PythonError&) {
      // Neither an interrupt nor a deep stack says anything about the library, so the next trace tries again.
      if (PyErr_ExceptionMatches(PyExc_Exception) == 0 || PyErr_ExceptionMatches(PyExc_RecursionError) != 0) throw;
      const Ref error = TakeException();
      if (library.explain != nullptr) missing_support = {library.part, library.explain(error)};
      loaded.insert(&library);
      continue;
    }
    table->ReadPrelude();
    if (loaded.insert(&library).second) filled = table.release();
  }
}

const std::optional<MissingSupport>& FindMissingSupport() { return missing_support; }

Model WithArity(size_t count, Model model) {
  return [count, model = std::move(model)](Trace& trace, const Arguments& arguments) {
    return arguments.size() == count && arguments.keywords.empty() ? model(trace, arguments) : nullptr;
  };
}

std::optional<Objects> Match(const Arguments& arguments, std::initializer_list<std::string_view> parameters) {
  std::vector<std::string_view> names;
  size_t first_named = 0;
  size_t most_positional = parameters.size();
  for (std::string_view parameter : parameters) {
    if (parameter == "/") first_named = names.size();
    if (parameter == "*") most_positional = names.size();
    if (parameter != "/" && parameter != "*") names.push_back(parameter);
  }
  if (arguments.size() > std::min(most_positional, names.size())) return std::nullopt;
  Objects matched = arguments.positional;
  matched.resize(names.size());
  for (const auto& [name, value] : arguments.keywords) {
    const std::string text = ToUtf8(name->hint.get());
    size_t at = first_named;
    while (at < names.size() && names[at].substr(0, names[at].find('=')) != text) ++at;
    if (at == names.size() || std::exchange(matched[at], value) != nullptr) return std::nullopt;
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (matched[i] == nullptr && !names[i].ends_with('=')) return std::nullopt;
  }
  return matched;
}

}  // namespace suture
