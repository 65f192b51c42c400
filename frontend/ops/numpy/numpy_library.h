// Implements the tracer's ArrayLibrary interface for NumPy.
#pragma once

#include "frontend/tracer/state/array_library.h"

namespace suture::numpy {

class NumpyLibrary final : public ArrayLibrary {
 public:
  using ArrayLibrary::ArrayLibrary;

  PyTypeObject* TypeFor(const ArrayValue& value) const override;
  bool IsPlainData(PyTypeObject* type) const override;
  bool HasOperatorsOf(PyTypeObject* type) const override;
  Object* Apply(Operation operation, const Objects& operands) override;
  Object* CallSpecialMethod(Operation operation, bool is_reflected, const Objects& arguments) override;
  Object* GetData(PyObject* descriptor, Object* instance, std::string_view name) override;
  bool SetData(PyObject* descriptor, Object* instance, std::string_view name, Object* value) override;
  Object* CallUnlisted(Object* callee, const Arguments& arguments) override;
  bool ModelsUnlisted(PyObject* function) const override;
  void LoadLazyAttribute(PyObject* owner, PyObject* name) override;
  std::optional<std::string> NameOfOperation(PyObject* callee) const override;
  std::optional<std::string> NameOfOpaqueCode(const Code& code) const override;
  std::vector<OpenContext> OpenContexts() override;
};

}  // namespace suture::numpy
