// Represents the arrays and scalars whose dtype or class the graph lacks: dates, records, `long long`, `np.memmap`.
//
// Such an object is a *guise* of a plain array or scalar, its *carrier*. The guards make the carrier of a real object,
// as a view of its memory, and the exit turns the carrier of a new one into the object itself. The models of plain
// arrays never see a guise as an operand: they break the graph at it, so an operation compiles only if this folder
// knows what it means.
//
//   t: datetime64[s]      int64 counts of the unit, with the lowest for NaT
//   x: longlong, memmap   the same numbers in a plain array
//   a: records            the first byte or number of each record, from which records.h finds the fields
#pragma once

#include <optional>

#include "frontend/ops/numpy/operand.h"

namespace suture::numpy {

struct Guise {
  Object* object;
  Object* carrier;
  Object* dtype;  // This is fixed.

  PyArray_Descr* descr() const { return AsDescr(dtype->hint.get()); }
  bool is_scalar() const { return PyType_IsSubtype(object->type, &PyArray_Type) == 0; }
  bool is_time() const { return PyDataType_ISDATETIME(descr()); }
  bool is_records() const { return PyDataType_HASFIELDS(descr()); }
  // Returns whether the carrier's elements mean what the object's do.
  bool is_numbers() const { return !is_time() && !is_records(); }
  bool is_mapped() const;
};

// Returns whether the object looks like a guise in the call being traced. It adds no guard.
bool MayBeGuise(Object* object);
// Returns nullopt for a plain array or scalar, and for one that no guise can show.
std::optional<Guise> GuiseOf(Trace& trace, Object* object);
// Returns the carrier if the object is a guise of numbers, and otherwise the object. It also looks into a tuple.
Object* Bare(Trace& trace, Object* object);

// Returns the dtype of the carrier for numbers and times, and nullopt for any other dtype.
std::optional<DType> CarrierDType(PyArray_Descr* descr);
// Returns a fixed object for a dtype. Equal dtypes of numbers or times share one, so that their guises can be joined.
Object* DTypeObject(Trace& trace, PyArray_Descr* descr);
// Converts a `dtype=` argument. Returns null unless a guise is needed to show it.
Object* ToGuisedDType(Trace& trace, Object* dtype);

// Shows a carrier as a scalar or ndarray of `dtype`. Nothing else may refer to the carrier, unless it is a scalar. If
// the dtype is plain, the result is the carrier itself.
Object* Disguise(Trace& trace, Object* carrier, Object* dtype);
// Works like Disguise for a view of `source`, whose class the result keeps. With `is_element` it is a NumPy scalar.
Object* DisguiseView(Trace& trace, const Guise& source, const Operand& view, Object* dtype, bool is_element);

// Has the guards view the memory of a real ndarray as `dtype`, starting `offset` bytes into each element. Unless
// `count` is 1, a further axis has that many elements, `step` bytes apart.
Object* ViewOutside(Trace& trace, Object* array, int64_t offset, DType dtype, int64_t count, int64_t step);

}  // namespace suture::numpy
