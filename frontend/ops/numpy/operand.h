// What NumPy's functions take and give: arrays, NumPy scalars and Python numbers, and the conversions among them.
#pragma once

#include <optional>
#include <vector>

#include "frontend/ops/numpy/call.h"
#include "frontend/ops/numpy/numpy.h"
#include "ir/arrays/formulas.h"
#include "ir/arrays/views.h"

namespace suture::numpy {

struct Operand {
  enum class Kind : uint8_t {
    kOwner,   // An array that is the whole of its storage.
    kView,    // Any other array.
    kScalar,  // A NumPy scalar or a Python bool.
    kWeak,    // A Python int, float or complex, which takes its dtype from the other operands. It has no storage.
  };
  Kind kind;
  DType dtype;  // int64, float64 or complex128 for a weak one.
  Array array;
  bool writeable = true;
  Object* object = nullptr;  // Null until the program sees it.

  bool is_array() const { return kind <= Kind::kView; }
  bool is_weak() const { return kind == Kind::kWeak; }
  const Shape& shape() const { return array.shape; }
  int rank() const { return array.rank(); }
  Operand View(Array view) const { return {Kind::kView, dtype, std::move(view), writeable}; }
};
using Operands = std::vector<Operand>;

// A nested list becomes an array. What is neither that, an array nor a number is declined or rejected.
Operand ToOperand(Trace& trace, Object* object);
// As `np.asarray` does.
Operand ToArray(Trace& trace, const Operand& operand);
inline Operand ToArray(Trace& trace, Object* object) { return ToArray(trace, ToOperand(trace, object)); }
// An array that may be written: `out=`, or the left side of an assignment.
Operand ToTarget(Trace& trace, Object* object);
// As `np.array` does for a tuple or list.
Operand FromNested(Trace& trace, Object* sequence, std::optional<DType> dtype);

Object* ToObject(Trace& trace, const Operand& operand);
// A NumPy scalar in place of an array of rank 0.
Operand Unwrap(Trace& trace, const Operand& operand);
// The result of a method of `self`. Those of a NumPy scalar work on an array, and unwrap the result.
Object* MethodResult(Trace& trace, Object* self, const Operand& result);

// New arrays. `order` lists the axes from the slowest in memory to the fastest, and `value` is broadcast.
Operand Allocate(Trace& trace, DType dtype, const Shape& shape, const Axes& order);
Operand Fresh(Trace& trace, Value value, const Shape& shape, const Axes& order);
inline Operand Fresh(Trace& trace, Value value) { return Fresh(trace, value, value.shape(), AllAxes(value.rank())); }

// `np.result_type`.
DType ResultType(absl::Span<const Operand> operands);
bool CanCast(DType from, DType to, NPY_CASTING casting);
NPY_CASTING ToCasting(Trace& trace, Object* casting, const char* otherwise);
// Whether `dtype`, an integer type, holds the Python int.
bool Fits(Trace& trace, Object* integer, DType dtype);

// Cast, for a conversion that NumPy makes and whose floating-point errors it reports. It declines to drop an
// imaginary part, of which NumPy warns.
Value Convert(Trace& trace, Value value, DType dtype);
// The elements as `dtype`. A Python number that an integer type cannot hold is rejected.
Value Read(Trace& trace, const Operand& operand, DType dtype);
inline Value Read(Trace& trace, const Operand& operand) { return Read(trace, operand, operand.dtype); }
// The same for `array[...] = operand`, which also refuses a NumPy scalar that a signed type cannot hold.
Value ReadForAssignment(Trace& trace, const Operand& operand, DType dtype);
// Leaves the region unless `condition`, of rank 0, holds, as Trace::Check does, and rejects if it cannot.
void Expect(Trace& trace, Value condition);

// Broadcasts a value that has axes. One that has none goes with any shape as it is.
inline Value Stretch(Value value, const Shape& shape) { return value.rank() == 0 ? value : Broadcast(value, shape); }
Shape CommonShape(Trace& trace, absl::Span<const Operand> operands);
// Converts and broadcasts `value`, which must fit the shape of `target`.
void Write(Trace& trace, const Operand& target, Value value);
// `where=`, stretched to `shape`.
Value ReadMask(Trace& trace, const Operand& mask, const Shape& shape);
// Leaves the other elements as they are.
void WriteWhere(Trace& trace, const Operand& target, Value value, const Operand& mask);
// Arguments that prove to overlap one that is written are traced again, and only then is this true of them.
bool MayShareMemory(Trace& trace, const Operand& a, const Operand& b);

}  // namespace suture::numpy
