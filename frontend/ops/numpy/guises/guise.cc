#include "frontend/ops/numpy/guises/guise.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/state/containers.h"
#include "numpy/arrayscalars.h"

namespace suture::numpy {
namespace {

using Args = PyObject* const*;

PyTypeObject* MemmapType() {
  static PyTypeObject* const type = AsType(Import("numpy.memmap"));
  return type;
}

bool IsRecordType(const PyTypeObject* type) {
  static PyTypeObject* const record = AsType(Import("numpy.record"));
  return type == &PyVoidArrType_Type || type == record;
}

bool IsGuisedScalarType(const PyTypeObject* type) {
  return type == &PyDatetimeArrType_Type || type == &PyTimedeltaArrType_Type || type == &PyLongLongArrType_Type ||
         type == &PyULongLongArrType_Type || IsRecordType(type);
}

bool IsOfRecords(PyArray_Descr* descr) {
  return PyDataType_HASFIELDS(descr) && IsRecordType(descr->typeobj) && PyDataType_ELSIZE(descr) > 0 &&
         !PyDataType_REFCHK(descr);
}

// The prelude's routines for NumPy's functions are written for plain numbers, so they must break at a guise.
bool IsInsideRoutine(const Trace& trace) {
  return std::ranges::any_of(trace.frames, [](const TracedFrame& frame) {
    return frame.code->is_hidden && frame.code->object &&
           PyUnicode_CompareWithASCIIString(frame.code->code()->co_name, "stand_in") == 0;
  });
}

PyObject* ReadDType(Args a, size_t) {
  return PyArray_Check(a[0]) ? Py_NewRef(AsObject(PyArray_DESCR(AsNdarray(a[0]))))
                             : AsObject(PyArray_DescrFromScalar(a[0]));
}

PyObject* ReadFieldNames(Args a, size_t) { return Py_NewRef(PyDataType_NAMES(AsDescr(a[0]))); }

// The operands are a scalar of 64 bits, and the dtype as which to read them.
PyObject* RetypeScalar(Args a, size_t) {
  int64_t bits = 0;
  PyArray_ScalarAsCtype(a[0], &bits);
  return PyArray_Scalar(&bits, AsDescr(a[1]), nullptr);
}

// The operands are those of ViewOutside. The first may also be a record.
PyObject* MakeOutsideView(Args a, size_t) {
  npy_intp extents[NPY_MAXDIMS + 1];
  npy_intp strides[NPY_MAXDIMS + 1];
  const bool is_array = PyArray_Check(a[0]);
  const auto* record = reinterpret_cast<PyVoidScalarObject*>(a[0]);
  int rank = is_array ? PyArray_NDIM(AsNdarray(a[0])) : 0;
  for (int axis = 0; axis < rank; ++axis) {
    extents[axis] = PyArray_DIM(AsNdarray(a[0]), axis);
    strides[axis] = PyArray_STRIDE(AsNdarray(a[0]), axis);
  }
  extents[rank] = PyLong_AsSsize_t(a[3]);
  strides[rank] = PyLong_AsSsize_t(a[4]);
  if (extents[rank] != 1) ++rank;
  char* data = (is_array ? PyArray_BYTES(AsNdarray(a[0])) : record->obval) + PyLong_AsSsize_t(a[1]);
  const int flags = (is_array ? PyArray_FLAGS(AsNdarray(a[0])) : record->flags) & NPY_ARRAY_WRITEABLE;
  Ref view = Ref::Steal(
      PyArray_NewFromDescr(&PyArray_Type, AsDescr(Py_NewRef(a[2])), rank, extents, strides, data, flags, nullptr));
  return view && PyArray_SetBaseObject(AsNdarray(view.get()), Py_NewRef(a[0])) == 0 ? view.release() : nullptr;
}

// The operands are a carrier that the exit has just made, the dtype and the class. An array gets its dtype in place, so
// that it still owns its memory and is the base of its views.
PyObject* Materialize(PyObject* /*module*/, Args a, Py_ssize_t /*count*/) {
  if (!PyArray_Check(a[0])) return RetypeScalar(a, 2);
  PyArrayObject* array = AsNdarray(a[0]);
  auto* fields = reinterpret_cast<PyArrayObject_fields*>(array);
  PyArray_Descr* descr = AsDescr(a[1]);
  if (fields->descr != descr) {
    // The last axis of an owner runs through one record.
    if (PyDataType_HASFIELDS(descr) && PyArray_CHKFLAGS(array, NPY_ARRAY_OWNDATA)) --fields->nd;
    Py_DECREF(std::exchange(fields->descr, AsDescr(Py_NewRef(a[1]))));
    PyArray_UpdateFlags(array, NPY_ARRAY_UPDATE_ALL);
  }
  if (AsType(a[2]) == &PyArray_Type) return Py_NewRef(a[0]);
  if (IsRecordType(AsType(a[2]))) return PyArray_Scalar(PyArray_DATA(array), descr, a[0]);
  return PyArray_View(array, nullptr, AsType(a[2]));
}

Object* NewGuise(Trace& trace, Object* carrier, Object* dtype, PyTypeObject* type) {
  static PyMethodDef definition{"materialize", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(Materialize)),
                                METH_FASTCALL};
  static PyObject* const maker = Ref::Checked(PyCFunction_New(&definition, nullptr)).release();
  return trace.values.NewGuise(type, maker, {carrier, dtype, trace.objects.Constant(AsObject(type))});
}

// The names of a structured dtype can be assigned, so they need a guard of their own.
Object* FixDType(Trace& trace, Object* dtype) {
  PyArray_Descr* descr = AsDescr(Fix(trace, dtype));
  if (!IsOfRecords(descr)) return CarrierDType(descr) ? DTypeObject(trace, descr) : nullptr;
  Object* names = trace.reads.Read(ReadFieldNames, {dtype}, "$0.names");
  trace.recorder().GuardExpected(ProgramStep::Kind::kValue, names->reg, names->hint.get());
  return dtype;
}

Object* MapOf(Trace& trace, Object* memmap, const char* attribute) {
  return DictGet(trace, InstanceDict(trace, memmap), trace.objects.String(attribute));
}

}  // namespace

bool Guise::is_mapped() const { return object->type == MemmapType(); }

bool MayBeGuise(Object* object) {
  if (object->is_new) return CarrierOf(object) != nullptr && object->type != &PyUnicode_Type;
  PyObject* hint = object->hint.get();
  if (hint == nullptr) return false;
  if (PyArray_CheckExact(hint)) return !DTypeOf(PyArray_DESCR(AsNdarray(hint)));
  return IsKnownArraySubclass(Py_TYPE(hint)) || IsGuisedScalarType(Py_TYPE(hint));
}

std::optional<Guise> GuiseOf(Trace& trace, Object* object) {
  if (!MayBeGuise(object) || IsInsideRoutine(trace)) return std::nullopt;
  if (object->is_new) {
    Resolve(CarrierOf(object));
    return Guise{object, CarrierOf(object), object->As<Recipe>()->args[1]};
  }
  PyObject* hint = object->hint.get();
  PyTypeObject* type = TypeOf(trace, object);
  if (object->is_constant() && !PyArray_Check(hint) && !IsRecordType(type)) {
    Object* dtype = DTypeObject(trace, AsDescr(Ref::Checked(ReadDType(&hint, 1)).get()));
    PyObject* const operands[] = {hint, AsObject(DescrOf(*CarrierDType(AsDescr(dtype->hint.get()))))};
    return Guise{object, trace.objects.Constant(Ref::Checked(RetypeScalar(operands, 2))), dtype};
  }
  // Other dtypes, such as strings of each length, must not each get a variant just to break.
  const Ref peeked = Ref::Checked(ReadDType(&hint, 1));
  if (!IsOfRecords(AsDescr(peeked.get())) && !CarrierDType(AsDescr(peeked.get()))) return std::nullopt;
  Object* dtype = FixDType(trace, trace.reads.Read(ReadDType, {object}, "$0.dtype"));
  if (dtype == nullptr) return std::nullopt;
  const std::optional<DType> carried = CarrierDType(AsDescr(dtype->hint.get()));
  if (carried && !PyArray_Check(hint)) {
    Object* plain = trace.objects.Constant(AsObject(DescrOf(*carried)));
    return Guise{object, trace.reads.Read(RetypeScalar, {object, plain}, "$0"), dtype};
  }
  // A memmap that has been copied has no file, and gives other classes.
  if (Object* map = type == MemmapType() ? MapOf(trace, object, "_mmap") : object; map == nullptr || IsNone(trace, map))
    return std::nullopt;
  return Guise{object, ViewOutside(trace, object, 0, carried.value_or(DType::kU8), 1, 0), dtype};
}

Object* Bare(Trace& trace, Object* object) {
  if (TypeOf(trace, object) == &PyTuple_Type && std::ranges::any_of(ItemsOf(trace, object), MayBeGuise)) {
    Objects items = ItemsOf(trace, object);
    for (Object*& item : items) item = MayBeGuise(item) ? Bare(trace, item) : item;
    return trace.objects.Tuple(std::move(items));
  }
  const std::optional<Guise> guise = GuiseOf(trace, object);
  return guise && guise->is_numbers() ? guise->carrier : object;
}

std::optional<DType> CarrierDType(PyArray_Descr* descr) {
  if (const std::optional<DType> plain = DTypeOf(descr)) return plain;
  if (!PyArray_ISNBO(descr->byteorder) || PyDataType_METADATA(descr) != nullptr || PyDataType_HASFIELDS(descr))
    return std::nullopt;
  if (descr->type_num == NPY_ULONGLONG) return DType::kU64;
  return descr->type_num == NPY_LONGLONG || PyDataType_ISDATETIME(descr) ? std::optional(DType::kI64) : std::nullopt;
}

Object* DTypeObject(Trace& trace, PyArray_Descr* descr) {
  static auto* const shared = new absl::flat_hash_map<std::tuple<int, int, int>, Ref>;
  if (!CarrierDType(descr)) return trace.objects.Constant(AsObject(descr));
  if (!PyDataType_ISDATETIME(descr))
    return trace.objects.Constant(Ref::Checked(AsObject(PyArray_DescrFromType(descr->type_num))));
  const std::tuple key(descr->type_num, static_cast<int>(UnitOf(descr).base), UnitOf(descr).num);
  return trace.objects.Constant(shared->try_emplace(key, Ref::Borrow(AsObject(descr))).first->second);
}

Object* ToGuisedDType(Trace& trace, Object* dtype) {
  if (!Given(trace, dtype) || !(trace.folder.IsPure(dtype) || TypeOf(trace, dtype) == &PyList_Type)) return nullptr;
  if (dtype->is_new || !PyArray_DescrCheck(dtype->hint.get()))
    dtype = trace.objects.Constant(CallFixed(trace, AsObject(&PyArrayDescr_Type), {{dtype}}));
  return DTypeOf(AsDescr(Fix(trace, dtype))) ? nullptr : FixDType(trace, dtype);
}

Object* Disguise(Trace& trace, Object* carrier, Object* dtype) {
  PyArray_Descr* descr = AsDescr(dtype->hint.get());
  if (DTypeOf(descr)) return carrier;
  return NewGuise(trace, carrier, dtype, TypeOf(trace, carrier) == &PyArray_Type ? &PyArray_Type : descr->typeobj);
}

Object* DisguiseView(Trace& trace, const Guise& source, const Operand& view, Object* dtype, bool is_element) {
  PyArray_Descr* descr = AsDescr(dtype->hint.get());
  const bool is_records = PyDataType_HASFIELDS(descr);
  if (is_element) {
    return is_records ? NewGuise(trace, ToObject(trace, view), dtype, descr->typeobj)
                      : Disguise(trace, ToObject(trace, Unwrap(trace, view)), dtype);
  }
  // A memmap's view without elements is a plain array, and so is a recarray's field.
  const bool keeps_class = source.is_mapped() ? ExpectNonEmpty(trace.shapes(), ElementCount(view.shape()))
                                              : is_records && !source.is_scalar();
  if (!keeps_class) return Disguise(trace, ToObject(trace, view), dtype);
  Object* result = NewGuise(trace, ToObject(trace, view), dtype, source.object->type);
  if (!source.is_mapped()) return result;
  for (const char* name : {"_mmap", "filename", "offset", "mode"}) {
    Object* value = MapOf(trace, source.object, name);
    if (value == nullptr) Reject();
    DictSet(trace, InstanceDict(trace, result), trace.objects.String(name), value);
  }
  return result;
}

Object* ViewOutside(Trace& trace, Object* array, int64_t offset, DType dtype, int64_t count, int64_t step) {
  ObjectTable& objects = trace.objects;
  return trace.reads.Read(
      MakeOutsideView,
      {array, objects.Int(offset), objects.Constant(AsObject(DescrOf(dtype))), objects.Int(count), objects.Int(step)},
      absl::StrCat("$0.getfield(", std::string(LongName(dtype)), ", $1)"));
}

}  // namespace suture::numpy
