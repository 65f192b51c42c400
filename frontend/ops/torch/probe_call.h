// One call of PyTorch on probes, and the translation between what it sees and what the tracer knows.
#pragma once

#include <deque>
#include <exception>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "frontend/ops/torch/modes.h"
#include "frontend/ops/torch/tracking.h"
#include "frontend/python/containers.h"
#include "frontend/tracer/state/containers.h"
#include "ir/symbolic/sym_bool.h"

namespace suture::torch {

using Tensor = ArrayValue;

// A new instance of a subclass of tuple that is written in C.
Object* NewTuple(Trace& trace, PyTypeObject* type, Objects items);

// As `torch.from_numpy`. Nothing if that would warn or raise.
std::optional<Tensor> TensorOnNdarray(Trace& trace, Object* object);

class ProbeCall {
 public:
  // What a `torch.SymInt`, `SymBool` or `SymFloat` stands for. An object is a float.
  using Symbol = std::variant<SymInt, SymBool, Object*>;

  explicit ProbeCall(Trace& trace)
      : trace(trace), modes(CurrentModes(trace)), tracking(trace, modes.records_gradients) {}

  Object* Run(PyObject* callee, const Arguments& arguments);
  // Serves a request of `requests.h` for the call that this thread is in. It throws only PythonError: a break or a fork
  // is kept until PyTorch's frames have been left.
  static void Serve(absl::FunctionRef<void(ProbeCall&)> request);

  Ref ToPython(const Tensor& tensor, Object* object = nullptr);
  Ref ToPython(const Symbol& symbol);
  Ref ToPython(Object* object);
  // Null unless it is a probe.
  const Tensor* TensorOf(PyObject* value);
  // Gives the object that a probe stands for, or null if the program has not seen it.
  Object* ArgumentOf(PyObject* probe) const;
  // Nothing unless it is an int, a bool, or a symbol.
  std::optional<Symbol> SymbolOf(PyObject* value);
  SymInt SizeOf(PyObject* value);
  Object* ToObject(PyObject* value);

  void NoteWrite(const Tensor& target);

  Trace& trace;
  const Modes modes;
  Tracking tracking;
  bool has_drawn = false;

 private:
  struct Probe {
    Tensor tensor;
    Object* object;  // Null until the program sees it.
    Ref python;
  };

  Ref NumberToPython(Object* number);
  Ref SizesToPython(const Shape& sizes);
  Object* SymbolToObject(const Symbol& symbol);
  Object* NewTensor(Tensor tensor);
  Objects OperandsOn(const Storage* storage) const;

  std::deque<Probe> probes_;
  size_t operand_count_ = 0;  // The first probes stand for the arguments.
  size_t first_storage_ = 0;  // Of those that this call makes.
  std::vector<Symbol> symbols_;
  Objects generators_;
  absl::flat_hash_set<const Storage*> written_;
  std::exception_ptr interruption_;  // It cannot pass through PyTorch's frames.
};

// Decides a condition on sizes, and guards the answer.
bool Decide(ShapeEnv& shapes, const SymBool& question);

inline Ref ListOf(const std::vector<Ref>& items) {
  Ref list = Ref::Checked(PyList_New(std::ssize(items)));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i) PyList_SET_ITEM(list.get(), i, Py_NewRef(items[i].get()));
  return list;
}

}  // namespace suture::torch
