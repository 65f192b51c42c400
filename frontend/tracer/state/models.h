// What calls of native code mean to the tracer.
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

// Returns the result, or null to decline: the call is then folded, left to the prelude, or a break. A method's first
// argument is its object. A model may end by calling Python code, and return what that call returns.
using Model = std::function<Object*(Trace&, const Arguments&)>;

class ModelTable {
 public:
  // `path` is as for Import, such as "numpy.ndarray.sum". One that this version lacks is skipped.
  void Add(std::string_view path, Model model);
  void Add(PyObject* callee, Model model) { models_[callee] = std::move(model); }
  // For a method of a builtin type, if the type itself defines it.
  void Add(PyTypeObject* type, std::string_view method, Model model);
  // For a function of `_prelude.intrinsics` with `count` parameters.
  void AddIntrinsic(std::string_view name, size_t count, Model model);
  const Model* Find(PyObject* callee) const;

  // What the prelude says of builtins: which are pure, which only read, and which Python routine stands for which.
  void ReadPrelude();
  bool IsPure(PyObject* callee) const { return pure_.contains(callee); }
  bool IsReadOnly(PyObject* callee) const { return read_only_.contains(callee); }
  bool IsPureType(PyTypeObject* type) const { return pure_types_.contains(AsObject(type)); }
  // Whether it is the code of another compiler's `disable`.
  bool Disables(PyObject* code) const { return disabling_.contains(code); }
  PyObject* RoutineFor(PyObject* callee) const;
  bool Knows(PyObject* callee) const {
    return Find(callee) != nullptr || IsPure(callee) || IsReadOnly(callee) || RoutineFor(callee) != nullptr;
  }

 private:
  absl::flat_hash_map<PyObject*, Model> models_;
  absl::flat_hash_set<PyObject*> pure_;
  absl::flat_hash_set<PyObject*> read_only_;
  absl::flat_hash_set<PyObject*> pure_types_;
  absl::flat_hash_set<PyObject*> disabling_;
  absl::flat_hash_map<PyObject*, PyObject*> routines_;
};

// Filled on first use.
const ModelTable& Models();
// Extends it to the libraries that the program has imported since the last call.
void ModelNewLibraries();

// A library whose models could not be loaded. Its functions and objects are then opaque, as any unknown ones are.
struct MissingSupport {
  std::string part;  // What is not compiled.
  std::string why;
};
const std::optional<MissingSupport>& FindMissingSupport();

void AddAttributeModels(ModelTable& table);
void AddBookkeepingModels(ModelTable& table);
void AddBuiltinModels(ModelTable& table);
void AddContextVariableModels(ModelTable& table);
void AddDictModels(ModelTable& table);
void AddGeneratorModels(ModelTable& table);
void AddInstanceModels(ModelTable& table);
void AddIterationModels(ModelTable& table);
void AddNumberModels(ModelTable& table);
void AddOperatorModels(ModelTable& table);
void AddSequenceModels(ModelTable& table);
void AddSetModels(ModelTable& table);
void AddShortcuts(ModelTable& table);

// A model of a call with `count` positional arguments and no others. It declines any other call.
Model WithArity(size_t count, Model model);

// Matches arguments to parameters, written as in Python: {"a", "/", "axis=", "*", "out="}. There is one result for each
// name, null where an optional one is absent. Nothing if they do not match.
std::optional<Objects> Match(const Arguments& arguments, std::initializer_list<std::string_view> parameters);

}  // namespace suture
