// Makes one call of PyTorch on *probes*, which are tensors with sizes but no data, and translates between them and the
// tracer's objects.
#pragma once

#include <deque>
#include <exception>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "frontend/ops/torch/modes.h"
#include "frontend/ops/torch/tracking.h"
#include "frontend/python/containers.h"
#include "frontend/tracer/state/containers.h"
#include "ir/symbolic/sym_bool.h"

namespace suture::torch {

using Tensor = ArrayValue;

// Returns a new instance of a subclass of tuple that is written in C.
Object* NewTuple(Trace& trace, PyTypeObject* type, Objects items);

// Returns the tensor that `torch.from_numpy` would, or nullopt if that would warn or raise.
std::optional<Tensor> TensorOnNdarray(Trace& trace, Object* object);

class ProbeCall {
 public:
  // This is what a `torch.SymInt`, `SymBool` or `SymFloat` stands for. The object is a float.
  using Symbol = std::variant<SymInt, SymBool, Object*>;

  // Python knows a symbol by its position here. Equal sizes have one position.
  struct SymbolTable {
    std::vector<Symbol> symbols;
    absl::flat_hash_map<SymInt, size_t> sizes;
  };

  // Without `shared_symbols`, a symbol is valid only during this call.
  explicit ProbeCall(Trace& trace, SymbolTable* shared_symbols = nullptr)
      : trace(trace),
        modes(CurrentModes(trace)),
        tracking(trace, modes.records_gradients),
        table_(shared_symbols != nullptr ? *shared_symbols : own_table_) {}
  virtual ~ProbeCall() = default;
  ProbeCall(const ProbeCall&) = delete;
  ProbeCall& operator=(const ProbeCall&) = delete;

  Object* Run(PyObject* callee, const Arguments& arguments);
  // Serves a request of `requests.h` for this thread's current call. It throws only PythonError: a break or a fork is
  // held back until PyTorch's frames have been left.
  static void Serve(absl::FunctionRef<void(ProbeCall&)> request);

  Ref ToPython(const Tensor& tensor, Object* object = nullptr);
  Ref ToPython(const Symbol& symbol);
  Ref ToPython(Object* object);
  // Returns null unless the value is a probe.
  const Tensor* TensorOf(PyObject* value);
  // Returns the object that a probe stands for, or null if the program has not seen it.
  Object* ArgumentOf(PyObject* probe) const;
  // Returns nullopt unless the value is an int, a bool or a symbol.
  std::optional<Symbol> SymbolOf(PyObject* value);
  SymInt SizeOf(PyObject* value);
  Object* ToObject(PyObject* value);

  void NoteWrite(const Tensor& target);

  Trace& trace;
  const Modes modes;
  Tracking tracking;
  bool has_drawn = false;

 protected:
  // Calls `runner(callee, args, kwargs, context)` with the arguments translated. An error or a warning ends the region.
  Ref CallOnProbes(PyObject* runner, PyObject* callee, const Arguments& arguments, PyObject* context);
  Ref SizesToPython(const Shape& sizes);

 private:
  // These translate the objects that are no numbers, containers or constants, and return null for those that are.
  virtual Ref ObjectToPython(Object* object);
  virtual Object* FindObject(PyObject* value);

  struct Probe {
    Tensor tensor;
    Object* object;  // It is null until the program sees the tensor.
    Ref python;
  };

  Ref NumberToPython(Object* number);
  Object* SymbolToObject(const Symbol& symbol);
  Object* NewTensor(Tensor tensor);
  Objects OperandsOn(const Storage* storage) const;

  std::deque<Probe> probes_;
  size_t operand_count_ = 0;  // The first probes stand for the arguments.
  size_t first_storage_ = 0;  // This is the serial number of the first storage that this call makes.
  SymbolTable own_table_;
  SymbolTable& table_;
  Objects generators_;
  absl::flat_hash_set<const Storage*> written_;
  std::exception_ptr interruption_;  // A C++ exception cannot unwind PyTorch's frames, so it waits here.
};

// Decides a condition on sizes, and guards the answer.
bool Decide(ShapeEnv& shapes, const SymBool& question);

inline Ref ListOf(const std::vector<Ref>& items) {
  Ref list = Ref::Checked(PyList_New(std::ssize(items)));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i) PyList_SET_ITEM(list.get(), i, Py_NewRef(items[i].get()));
  return list;
}

}  // namespace suture::torch
