// Represents NumPy's operands and results (arrays, NumPy scalars and Python numbers), and converts among them.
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
    kOwner,   // It is an array that is the whole of its storage.
    kView,    // It is any other array.
    kScalar,  // It is a NumPy scalar or a Python bool.
    kWeak,    // It is a Python int, float or complex, which takes its dtype from the others and has no storage.
  };
  Kind kind;
  DType dtype;  // A weak scalar (kWeak) has int64, float64 or complex128 here.
  Array array;
  bool writeable = true;
  Object* object = nullptr;  // It is null until the program sees the operand.

  bool is_array() const { return kind <= Kind::kView; }
  bool is_weak() const { return kind == Kind::kWeak; }
  const Shape& shape() const { return array.shape; }
  int rank() const { return array.rank(); }
  Operand View(Array view) const { return {Kind::kView, dtype, std::move(view), writeable}; }
};
using Operands = std::vector<Operand>;

// A nested list or a range becomes an array. Any other object but an array or a number is declined or rejected.
Operand ToOperand(Trace& trace, Object* object);
// Converts as `np.asarray` does.
Operand ToArray(Trace& trace, const Operand& operand);
inline Operand ToArray(Trace& trace, Object* object) { return ToArray(trace, ToOperand(trace, object)); }
// Converts `out=` or the left side of an assignment, and rejects anything but a writeable array.
Operand ToTarget(Trace& trace, Object* object);
// Converts a tuple or list as `np.array` does.
Operand FromNested(Trace& trace, Object* sequence, std::optional<DType> dtype);

Object* ToObject(Trace& trace, const Operand& operand);
// Turns an array of rank 0 into a NumPy scalar, and returns anything else as it is.
Operand Unwrap(Trace& trace, const Operand& operand);
// Returns the result of a method of `self`. A NumPy scalar's methods work on an array, and unwrap the result.
Object* MethodResult(Trace& trace, Object* self, const Operand& result);

// Allocate and ArrayFromValue make new arrays. `order` lists the axes from the slowest in memory to the fastest, and
// `value` is broadcast.
Operand Allocate(Trace& trace, DType dtype, const Shape& shape, const Axes& order);
Operand ArrayFromValue(Trace& trace, Value value, const Shape& shape, const Axes& order);
inline Operand ArrayFromValue(Trace& trace, Value value) {
  return ArrayFromValue(trace, value, value.shape(), AllAxes(value.rank()));
}

// Promotes as `np.result_type` does.
DType ResultType(absl::Span<const Operand> operands);
bool CanCast(DType from, DType to, NPY_CASTING casting);
NPY_CASTING ToCasting(Trace& trace, Object* casting, const char* otherwise);
// Returns whether the integer type `dtype` can hold the Python int.
bool Fits(Trace& trace, Object* integer, DType dtype);

// Casts as NumPy does, and notes the floating-point errors that NumPy would report. It declines to drop an imaginary
// part, of which NumPy warns.
Value Convert(Trace& trace, Value value, DType dtype);
// Returns the elements as `dtype`. It rejects a Python number that an integer type cannot hold.
Value Read(Trace& trace, const Operand& operand, DType dtype);
inline Value Read(Trace& trace, const Operand& operand) { return Read(trace, operand, operand.dtype); }
// Reads the right side of `array[...] = operand`. Unlike Read, it also rejects a NumPy scalar that a signed type cannot
// hold.
Value ReadForAssignment(Trace& trace, const Operand& operand, DType dtype);
// Takes a side exit unless `condition`, of rank 0, holds, as SideExits::Check does. It rejects a constant false.
void Expect(Trace& trace, Value condition);

// Broadcasts a value, unless it has rank 0 and so already goes with any shape.
inline Value Stretch(Value value, const Shape& shape) { return value.rank() == 0 ? value : Broadcast(value, shape); }
Shape CommonShape(Trace& trace, absl::Span<const Operand> operands);
// Converts and broadcasts `value`, which must fit the shape of `target`.
void Write(Trace& trace, const Operand& target, Value value);
// Returns the mask of `where=`, broadcast to `shape`.
Value ReadMask(Trace& trace, const Operand& mask, const Shape& shape);
// Writes where the mask is true, and leaves the other elements as they are.
void WriteWhere(Trace& trace, const Operand& target, Value value, const Operand& mask);
// Outside arrays are assumed not to alias. If a written one proves to overlap another, the region is traced again, and
// only then is this true of them.
bool MayShareMemory(Trace& trace, const Operand& a, const Operand& b);

}  // namespace suture::numpy
