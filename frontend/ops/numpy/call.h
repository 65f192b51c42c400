// Declares the models of NumPy's functions, and lets them read their arguments and give up.
//
// A model traces one function. It *declines* a valid call that suture cannot compile, and *rejects* a call for which
// NumPy would raise. Both throw, so a model must run inside RunModel. An absent argument is a null pointer.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/state/models.h"

namespace suture::numpy {

// Breaks the graph with the message "suture does not compile `np.sum` with <what>".
[[noreturn]] void Decline(std::string what);
// Leaves the call to NumPy, which will raise its own error.
[[noreturn]] void Reject();
// Runs `model`, and reports the operation by this name if the model declines or rejects.
Object* RunModel(const std::string& name, absl::FunctionRef<Object*()> model);

struct Binding {
  enum Form : uint8_t {
    kFunction = 1,
    kMethod = 2,  // It is a method of arrays and scalars.
    kBoth = kFunction | kMethod,
    kFolds = 4,  // If the arguments are known numbers, FoldNumbers is tried before the model.
  };
  const char* name;
  Object* (*model)(Trace&, const Arguments&);
  int forms = kFunction;
};
void AddBindings(ModelTable& table, absl::Span<const Binding> bindings);

// Returns whether the running NumPy is older than 2.`minor`.
bool IsBeforeNumpy2(int minor);
// Works like Import, but returns null if this version of NumPy lacks the name.
PyObject* Find(const std::string& path);

// Constant-folds a call whose arguments are numbers that exist outside the graph, or lists of them, and whose result is
// a NumPy scalar. Returns null for any other call. The result is a constant or is computed by the guards, so unlike a
// value of the graph it can steer a branch or be a size.
Object* FoldNumbers(Trace& trace, PyObject* callee, const Arguments& arguments);
// Calls `callee` at trace time. Every argument must be pure or a list of pure items, and the trace is specialised to
// its value.
Ref CallFixed(Trace& trace, PyObject* callee, const Arguments& arguments);
// Calls ConstantFolder::FoldCall with one pure argument, and declines if that fails.
Object* FoldWith(Trace& trace, PyObject* callee, Object* argument);

// Returns whether the object exists outside the graph, and is a Python number or a NumPy scalar of a dtype that the IR
// has.
bool IsNumber(Trace& trace, Object* object);

// Matches the arguments to a signature with `kCount` names, as Match does, and rejects a call that does not fit.
template <size_t kCount>
std::array<Object*, kCount> Bind(const Arguments& arguments, std::initializer_list<std::string_view> parameters) {
  const std::optional<Objects> matched = Match(arguments, parameters);
  if (!matched) Reject();
  std::array<Object*, kCount> bound{};
  std::ranges::copy_n(matched->begin(), std::min(kCount, matched->size()), bound.begin());
  return bound;
}

constexpr size_t kMostAxes = 32;

// Returns whether the argument is neither absent nor None.
inline bool Given(Trace& trace, Object* parameter) { return parameter != nullptr && !IsNone(trace, parameter); }
// Declines the call unless the argument is absent or None.
void DeclineIfGiven(Trace& trace, Object* parameter, const char* name);
// Declines the call unless the argument is absent. It is for a parameter whose default is not None.
void DeclineIfPresent(Object* parameter, const char* name);
// Declines `like=`, and rejects any device but the CPU.
void RequireCpu(Trace& trace, Object* device, Object* like = nullptr);

// Declines an argument of a type that the model does not support.
[[noreturn]] void DeclineObject(Trace& trace, Object* object);

SymInt ToSize(Trace& trace, Object* integer);
// Converts an index or a slice's bound. An int beyond every possible size is clamped, so one guard covers all such ints
// of its sign.
SymInt ToClampedSize(Trace& trace, Object* integer);
int64_t IntegerOf(Trace& trace, Object* integer, int64_t otherwise = 0);
bool ToFlag(Trace& trace, Object* flag, bool otherwise = false);
std::string ToText(Trace& trace, Object* text, const char* otherwise);
// Returns the items of a tuple or list, or else the object alone.
Objects OneOrMany(Trace& trace, Object* object);
SymInt ToExtent(Trace& trace, Object* integer);
// Rejects a shape of so many elements that only NumPy can say how the allocation fails.
void RequireAllocatable(Trace& trace, const Shape& shape);
Shape ToShape(Trace& trace, Object* shape);
int NormalizeAxis(int64_t axis, int rank);
inline int ToAxis(Trace& trace, Object* axis, int rank, int otherwise = 0) {
  return NormalizeAxis(IntegerOf(trace, axis, otherwise), rank);
}
// Returns the axes in the order given, and rejects a repeated one.
Axes ToAxes(Trace& trace, const Objects& axes, int rank);
std::optional<DType> ToDType(Trace& trace, Object* dtype);
DType SupportedDType(PyArray_Descr* descr);

}  // namespace suture::numpy
