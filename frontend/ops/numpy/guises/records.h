// Models structured arrays and their records.
//
// The carrier only says where each record starts, and a field is a view at an offset from there. For outside records
// the guards make each field an input of its own, so that it has its own dtype and cannot alias another. New records
// lie in one storage, which their fields reinterpret (see reinterpret.h), and so does a packed field whose strides are
// not whole elements.
#pragma once

#include "frontend/ops/numpy/guises/guise.h"

namespace suture::numpy {

// Returns a view with one element for each record.
Operand StartsOfRecords(Trace& trace, const Guise& records);
Object* NewRecords(Trace& trace, Object* dtype, const Shape& shape, bool is_zeroed);
Object* CopyRecords(Trace& trace, const Guise& records);

bool HasField(const Guise& records, PyObject* name);
// The index is a field's name, a field's position in one record, or a subscript of the array.
Object* GetFromRecords(Trace& trace, const Guise& records, Object* index);
void SetInRecords(Trace& trace, const Guise& records, Object* index, Object* value);

}  // namespace suture::numpy
