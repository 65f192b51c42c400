// Defines the table of models. A *model* is a C++ function that traces a call of native code, such as `len` or
// `np.sum`.
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

// A model returns the result, or null to decline: the call is then folded, left to the prelude, or a graph break. A
// method's first argument is its object. A model may end by calling Python code, and return what that call returns.
using Model = std::function<Object*(Trace&, const Arguments&)>;

class ModelTable {
 public:
  // `path` is as for Import, such as "numpy.ndarray.sum". A name that the installed version lacks is skipped.
  void Add(std::string_view path, Model model);
  void Add(PyObject* callee, Model model) { models_[callee] = std::move(model); }
  // Models a method of a builtin type, unless the type only inherits it.
  void Add(PyTypeObject* type, std::string_view method, Model model);
  // Models a function of `_prelude.intrinsics` that has `count` parameters.
  void AddIntrinsic(std::string_view name, size_t count, Model model);
  // Puts `model` in front of the one that the callee has, which it is given and which is tried if it declines.
  void Intercept(PyObject* callee, std::function<Object*(Trace&, const Arguments&, const Model& next)> model);
  const Model* Find(PyObject* callee) const;

  // Loads the prelude's registry: which builtins are pure, which only read, and which Python routine replaces which.
  void ReadPrelude();
  bool IsPure(PyObject* callee) const { return pure_.contains(callee); }
  bool IsReadOnly(PyObject* callee) const { return read_only_.contains(callee); }
  bool IsPureType(PyTypeObject* type) const { return pure_types_.contains(AsObject(type)); }
  // Returns whether the code belongs to the wrapper that another compiler's `disable` makes.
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

// Returns the table, which is filled on first use.
const ModelTable& Models();
// Adds the models of the libraries that the program has imported since the last call.
void ModelNewLibraries();

// MissingSupport describes a library whose models could not be loaded. Its functions and objects are then opaque, as
// any unknown ones are.
struct MissingSupport {
  std::string part;  // This names what is not compiled.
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

// Restricts a model to calls with exactly `count` positional arguments and no keywords.
Model WithArity(size_t count, Model model);

// Binds arguments to parameters, which are written as in Python: {"a", "/", "axis=", "*", "out="}. Returns one object
// for each name, with null for an absent optional one, or nullopt if the call does not match.
std::optional<Objects> Match(const Arguments& arguments, std::initializer_list<std::string_view> parameters);

}  // namespace suture
