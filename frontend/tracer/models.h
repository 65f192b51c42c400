// What calls of native code mean to the tracer.
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "frontend/tracer/trace.h"

namespace suture {

// Returns the result, or null to decline: the call is then folded, left to the prelude, or a break. A method's first
// argument is its object. A model may end by calling Python code, and return what that call returns.
using Model = std::function<Object*(Trace&, const Arguments&)>;

class ModelTable {
 public:
  // `path` is as for Import, such as "numpy.ndarray.sum". One that this version lacks is skipped.
  void Add(std::string_view path, Model model);
  void Add(PyObject* callee, Model model) { models_[callee] = std::move(model); }
  const Model* Find(PyObject* callee) const;

 private:
  absl::flat_hash_map<PyObject*, Model> models_;
};

const ModelTable& Models();

// Matches arguments to parameters, written as in Python: {"a", "/", "axis=", "*", "out="}. There is one result for each
// name, null where an optional one is absent. Nothing if they do not match.
std::optional<Objects> Match(const Arguments& arguments, std::initializer_list<std::string_view> parameters);

}  // namespace suture
