// How a model of a NumPy function is declared, reads its parameters, and gives up.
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

// A graph break: "suture does not compile `np.sum` with <what>".
[[noreturn]] void Decline(std::string what);
// NumPy will raise.
[[noreturn]] void Reject();
// Runs `model`, and names the operation if it declines or rejects.
Object* Named(const std::string& name, absl::FunctionRef<Object*()> model);

struct Binding {
  enum Form : uint8_t {
    kFunction = 1,
    kMethod = 2,  // Of arrays and scalars.
    kBoth = kFunction | kMethod,
    kFolds = 4,  // On real numbers, NumPy itself is asked first: see FoldNumbers.
  };
  const char* name;
  Object* (*model)(Trace&, const Arguments&);
  int forms = kFunction;
};
void AddBindings(ModelTable& table, absl::Span<const Binding> bindings);

// Whether the running NumPy is older than 2.`minor`.
bool IsBeforeNumpy2(int minor);
// As Import, but null if this version of NumPy lacks it.
PyObject* Find(const std::string& path);

// What `callee` gives, if the arguments are real numbers, or lists of them, and the result is a NumPy scalar. Else
// null. It is a constant or is computed by the guards, so unlike a value of the graph it can steer a branch or be a
// size.
Object* FoldNumbers(Trace& trace, PyObject* callee, const Arguments& arguments);
// Calls `callee` now. Every argument must be pure, and becomes fixed.
Ref CallFixed(Trace& trace, PyObject* callee, const Arguments& arguments);
// Trace::FoldCall for one pure argument.
Object* FoldWith(Trace& trace, PyObject* callee, Object* argument);

// Whether it is a real bool, int or float, or a real NumPy scalar of a dtype that the IR has.
bool IsNumber(Trace& trace, Object* object);

// Match, for a signature with `kCount` names.
template <size_t kCount>
std::array<Object*, kCount> Bind(const Arguments& arguments, std::initializer_list<std::string_view> parameters) {
  const std::optional<Objects> matched = Match(arguments, parameters);
  if (!matched) Reject();
  std::array<Object*, kCount> bound{};
  std::ranges::copy_n(matched->begin(), std::min(kCount, matched->size()), bound.begin());
  return bound;
}

constexpr size_t kMostAxes = 32;

// Neither absent nor None.
inline bool Given(Trace& trace, Object* parameter) { return parameter != nullptr && !IsNone(trace, parameter); }
// Declines a parameter that is given.
void Without(Trace& trace, Object* parameter, const char* name);
// Declines one that is present at all, since None is not its default.
void Absent(Object* parameter, const char* name);
// Declines `like=`, and any device but the CPU.
void OnCpu(Trace& trace, Object* device, Object* like = nullptr);

// For an object of a type that the model has no use for.
[[noreturn]] void DeclineObject(Trace& trace, Object* object);

SymInt ToSize(Trace& trace, Object* integer);
// For an index or a bound of a slice: an int beyond every size stands for all those on its side of zero.
SymInt ToClampedSize(Trace& trace, Object* integer);
int64_t IntegerOf(Trace& trace, Object* integer, int64_t otherwise = 0);
bool ToFlag(Trace& trace, Object* flag, bool otherwise = false);
std::string ToText(Trace& trace, Object* text, const char* otherwise);
// The items of a tuple or list, or else the object alone.
Objects OneOrMany(Trace& trace, Object* object);
SymInt ToExtent(Trace& trace, Object* integer);
// Rejects a shape of so many elements that only NumPy can say how the allocation fails.
void RequireAllocatable(Trace& trace, const Shape& shape);
Shape ToShape(Trace& trace, Object* shape);
int NormalizeAxis(int64_t axis, int rank);
inline int ToAxis(Trace& trace, Object* axis, int rank, int otherwise = 0) {
  return NormalizeAxis(IntegerOf(trace, axis, otherwise), rank);
}
// Distinct axes, in the order given.
Axes ToAxes(Trace& trace, const Objects& axes, int rank);
std::optional<DType> ToDType(Trace& trace, Object* dtype);
DType SupportedDType(PyArray_Descr* descr);

}  // namespace suture::numpy
