#include "frontend/guards/guard_program.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>

#include "frontend/guards/marks.h"
#include "frontend/guards/trial_deletion.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/torch_api.h"
#include "numpy/arrayscalars.h"

namespace suture {
namespace {

using Kind = ProgramStep::Kind;
using Operands = absl::InlinedVector<PyObject*, 8>;

constexpr int kFewRegisters = 16;
constexpr int kMostScans = 64;  // Beyond this, sorting is quicker.

Operands Gather(const ProgramStep& step, const Registers& registers) {
  Operands operands(step.operands.size());
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = registers[step.operands[i]];
  return operands;
}

// An address can be reused, so a weakly held object must also still be alive.
bool IsExpected(const ProgramStep& step, PyObject* object) {
  if (object != step.expected) return false;
  return !step.keep_alive || step.keep_alive.get() == object ||
         reinterpret_cast<PyWeakReference*>(step.keep_alive.get())->wr_object == object;
}

// A timedelta64 is laid out as a datetime64 is.
bool IsSameTime(PyObject* a, PyObject* b) {
  const auto parts = [](PyObject* object) {
    const auto* time = reinterpret_cast<PyDatetimeScalarObject*>(object);
    return std::tuple(time->obval, time->obmeta.base, time->obmeta.num);
  };
  return parts(a) == parts(b);
}

// Floats compare by their bits: NaN matches itself, and the two zeros differ.
bool HasValue(PyObject* object, PyObject* expected) {
  if (object == expected) return true;
  if (object == nullptr || Py_TYPE(object) != Py_TYPE(expected)) return false;
  const auto same_bits = [](double a, double b) { return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b); };
  if (PyComplex_Check(object)) {
    return same_bits(PyComplex_RealAsDouble(object), PyComplex_RealAsDouble(expected)) &&
           same_bits(PyComplex_ImagAsDouble(object), PyComplex_ImagAsDouble(expected));
  }
  if (PyArray_IsScalar(object, CFloat)) return ToScalar(object, DType::kC64) == ToScalar(expected, DType::kC64);
  if (PyFloat_Check(object) || PyArray_IsScalar(object, Floating))
    return same_bits(PyFloat_AsDouble(object), PyFloat_AsDouble(expected));
  if (PyArray_IsScalar(object, Datetime) || PyArray_IsScalar(object, Timedelta)) return IsSameTime(object, expected);
  if (PyArray_DescrCheck(object)) return IsSameDType(AsDescr(object), AsDescr(expected));
  if (PyObject_RichCompareBool(object, expected, Py_EQ) != 1) return false;
  // Python's ranges are equal if their items are, so their bounds and steps need a comparison of their own.
  return !PyRange_Check(object) || Describe(object) == Describe(expected);
}

// This is the fast path of Matches, and takes a third of its time. Most arrays of small calls are exactly as traced.
bool IsAsTraced(PyObject* object, const ArrayPattern& pattern) {
  if (object == nullptr || pattern.type != &PyArray_Type || !PyArray_CheckExact(object)) return false;
  PyArrayObject* array = AsNdarray(object);
  PyArray_Descr* descr = PyArray_DESCR(array);
  const int flags = NPY_ARRAY_ALIGNED | (pattern.writeable ? NPY_ARRAY_WRITEABLE : 0);
  if ((PyArray_FLAGS(array) & NPY_ARRAY_BEHAVED) != flags || PyArray_NDIM(array) != pattern.address.rank() ||
      descr != DescrOf(pattern.dtype) || FirstWeakReference(object) != nullptr)
    return false;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    const SymInt& extent = pattern.shape[axis];
    const SymInt& stride = pattern.address.strides[axis];
    if (!extent.is_constant() || extent.constant() != PyArray_DIM(array, axis) || !stride.is_constant() ||
        stride.constant() * PyDataType_ELSIZE(descr) != PyArray_STRIDE(array, axis))
      return false;
  }
  return pattern.bindings.empty();
}

bool Matches(PyObject* object, const ArrayPattern& pattern, absl::Span<int64_t> symbols, char*& data) {
  if (object == nullptr || !Py_IS_TYPE(object, pattern.type)) return false;
  const std::optional<Strided> array = pattern.Read(object);
  if (!array || array->dtype != pattern.dtype || array->rank() != pattern.address.rank() ||
      array->writeable != pattern.writeable || array->array_kind != pattern.array_kind)
    return false;
  for (const ArrayPattern::Binding& binding : pattern.bindings) {
    const int64_t value = binding.from_stride ? array->Stride(binding.axis) : array->shape[binding.axis];
    if (!binding.range.Contains(value)) return false;
    symbols[binding.symbol] = value;
  }
  const int64_t element = ByteSize(pattern.dtype);
  const bool is_empty = array->is_empty();
  for (int axis = 0; axis < array->rank(); ++axis) {
    if (pattern.shape[axis].TryEvaluate(symbols) != array->shape[axis]) return false;
    if (is_empty || (array->shape[axis] == 1 && !pattern.GuardsUnitStride(axis))) continue;
    if (pattern.address.strides[axis].Evaluate(symbols) * element != array->ByteStride(axis)) return false;
  }
  data = array->data;
  return AgreesWithMarks(object, pattern.marks);
}

bool BindSymbol(PyObject* object, int64_t& symbol) {
  int overflow = 0;
  symbol = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0 && symbol >= -kLargestSymbol && symbol <= kLargestSymbol;
}

bool Raises(const ProgramStep& step, const Operands& operands) {
  if (Ref::Steal(step.native(operands.data(), operands.size())) || PyErr_Occurred() != step.expected) return false;
  PyErr_Clear();
  return true;
}

ByteRange AddressesOf(PyObject* object) {
  if (PyArray_CheckExact(object)) {
    PyArrayObject* array = AsNdarray(object);
    return BytesSpanned(reinterpret_cast<intptr_t>(PyArray_BYTES(array)), PyArray_ITEMSIZE(array),
                        absl::MakeConstSpan(PyArray_DIMS(array), PyArray_NDIM(array)),
                        [&](int axis) { return PyArray_STRIDE(array, axis); });
  }
  const Strided array = StridedOf(object);
  return BytesSpanned(reinterpret_cast<intptr_t>(array.data), ByteSize(array.dtype), array.shape,
                      [&](int axis) { return array.ByteStride(axis); });
}

// Returns whether two ndarrays take turns in memory and share none of it, as the fields of a structured array do. Each
// stride is tried as the period in which both repeat.
bool AreInterleaved(PyObject* first, PyObject* second) {
  if (!PyArray_CheckExact(first) || !PyArray_CheckExact(second)) return false;
  const auto in_period = [](PyArrayObject* array, int64_t period) {
    return BytesSpanned(reinterpret_cast<intptr_t>(PyArray_BYTES(array)), PyArray_ITEMSIZE(array),
                        absl::MakeConstSpan(PyArray_DIMS(array), PyArray_NDIM(array)), [&](int axis) {
                          return PyArray_STRIDE(array, axis) % period == 0 ? 0 : PyArray_STRIDE(array, axis);
                        });
  };
  const auto are_apart = [&](int64_t stride) {
    const int64_t period = std::abs(stride);
    if (period <= 0) return false;
    const ByteRange a = in_period(AsNdarray(first), period);
    const ByteRange b = in_period(AsNdarray(second), period);
    const int64_t distance = ((b.begin - a.begin) % period + period) % period;
    return distance >= a.end - a.begin && period - distance >= b.end - b.begin;
  };
  return std::ranges::any_of(absl::MakeConstSpan(PyArray_STRIDES(AsNdarray(first)), PyArray_NDIM(AsNdarray(first))),
                             are_apart);
}

bool Produce(Registers& registers, Register target, PyObject* value) {
  registers.Set(target, value);
  return value != nullptr || PyErr_Occurred() == nullptr;
}

}  // namespace

std::optional<Strided> ArrayPattern::Read(PyObject* object) const {
  return array_kind == ArrayKind::kHandle ? ReadHandle(object) : ReadStrided(object);
}

bool GuardProgram::RunStep(const ProgramStep& step, Registers& registers) const {
  PyObject* first = step.operands.empty() ? nullptr : registers[step.operands[0]];
  switch (step.kind) {
    case Kind::kCompute: {
      if (step.operands.size() <= 2) {
        PyObject* const pair[] = {first, step.operands.size() == 2 ? registers[step.operands[1]] : nullptr};
        return Produce(registers, step.target, step.native(pair, step.operands.size()));
      }
      const Operands operands = Gather(step, registers);
      return Produce(registers, step.target, step.native(operands.data(), operands.size()));
    }
    case Kind::kSize: {
      const std::optional<int64_t> size = sizes[step.detail].TryEvaluate(registers.symbols());
      return size && Produce(registers, step.target, PyLong_FromLongLong(*size));
    }
    case Kind::kView:
      return Produce(registers, step.target, MakeArray(arrays[step.detail], registers.symbols(), first));
    case Kind::kBindSymbol: return BindSymbol(first, registers.symbols()[step.detail]);
    case Kind::kRaises: return Raises(step, Gather(step, registers));
    case Kind::kNull: return (first == nullptr) == (step.detail != 0);
    case Kind::kType: return first != nullptr && IsExpected(step, AsObject(Py_TYPE(first)));
    case Kind::kIdentity: return IsExpected(step, first);
    case Kind::kValue: return HasValue(first, step.expected);
    case Kind::kSame: return first == registers[step.operands[1]];
    case Kind::kDistinct: {
      Operands operands = Gather(step, registers);
      return AreDistinct(absl::MakeSpan(operands), step.detail);
    }
    case Kind::kArray: return Matches(first, arrays[step.detail], registers.symbols(), registers.data(step.detail));
    case Kind::kDisjoint: return !MayOverlap(Gather(step, registers), step.detail);
    case Kind::kOverlapping: return MayOverlap(Gather(step, registers), step.detail);
    case Kind::kCondition: return conditions[step.detail].Holds(registers.symbols());
    case Kind::kDropsCanWait: return DropsCanWait(*this, step, registers);
    case Kind::kDropIsDue: return !DropsCanWait(*this, step, registers);
  }
  return false;
}

const ProgramStep* GuardProgram::Run(absl::Span<const ProgramStep> steps, Registers& registers) const {
  for (const ProgramStep& step : steps) {
    // The commonest steps are handled inline, since calling RunStep would cost as much as they do.
    PyObject* first = step.operands.empty() ? nullptr : registers[step.operands[0]];
    if (step.kind == Kind::kArray && IsAsTraced(first, arrays[step.detail])) {
      registers.data(step.detail) = PyArray_BYTES(AsNdarray(first));
    } else if (step.kind == Kind::kIdentity || (step.kind == Kind::kType && first != nullptr)) {
      if (!IsExpected(step, step.kind == Kind::kType ? AsObject(Py_TYPE(first)) : first)) return &step;
    } else if (step.kind == Kind::kCompute && step.operands.size() <= 1) {
      if (!Produce(registers, step.target, step.native(&first, step.operands.size()))) return &step;
    } else if (!RunStep(step, registers)) {
      return &step;
    }
  }
  return nullptr;
}

void GuardProgram::ClearError(const ProgramStep& guard, const Registers& registers) {
  if (guard.native != nullptr && !IsOwnError(guard.native, Gather(guard, registers))) throw PythonError();
  PyErr_Clear();
}

bool IsOwnError(Native native, absl::Span<PyObject* const> operands) {
  Ref error = TakeException();
  bool is_own = PyErr_GivenExceptionMatches(error.get(), PyExc_Exception) != 0;
  // An error with a traceback may be a signal handler's, which would not recur, so the call is repeated to find out.
  if (is_own && Ref::Steal(PyException_GetTraceback(error.get()))) {
    is_own =
        !Ref::Steal(native(operands.data(), operands.size())) && PyErr_Occurred() == AsObject(Py_TYPE(error.get()));
    PyErr_Clear();
  }
  RestoreException(std::move(error));
  return is_own;
}

Registers::Registers(const GuardProgram& program, PyObject* const* roots)
    : program_(program),
      values_(std::max(program.register_count, kFewRegisters)),
      symbols_(program.symbol_count, 0),
      data_(program.arrays.size()) {
  // The first registers are read at once, which stalls the processor if `memset` or `memcpy` has just written them.
  std::fill_n(values_.begin(), kFewRegisters, nullptr);
  std::fill(values_.begin() + kFewRegisters, values_.end(), nullptr);
  for (int reg = 0; reg < program.root_count; ++reg) Set(reg, roots[reg]);
}

Registers::~Registers() {
  ParkIfEnded();
  for (int reg = program_.root_count; reg < program_.register_count; ++reg) Py_XDECREF(values_[reg]);
}

bool AreDistinct(absl::Span<PyObject*> objects, int changed) {
  const Operands first(objects.begin(), objects.begin() + changed);
  if (changed <= kMostScans)
    return std::ranges::all_of(first, [&](PyObject* object) { return std::ranges::count(objects, object) == 1; });
  std::ranges::sort(objects);
  return std::ranges::all_of(first,
                             [&](PyObject* object) { return std::ranges::equal_range(objects, object).size() == 1; });
}

bool MayOverlap(absl::Span<PyObject* const> arrays, int written) {
  struct Use {
    ByteRange range;
    PyObject* array;
    bool written;
  };
  // Two arrays are the usual case, which needs no sorting.
  if (arrays.size() == 2) {
    const ByteRange first = AddressesOf(arrays[0]);
    const ByteRange second = AddressesOf(arrays[1]);
    return written > 0 && std::max(first.begin, second.begin) < std::min(first.end, second.end) &&
           !AreInterleaved(arrays[0], arrays[1]);
  }
  absl::InlinedVector<Use, 8> uses;
  for (int i = 0; i < std::ssize(arrays); ++i) {
    if (const ByteRange range = AddressesOf(arrays[i]); range.begin < range.end)
      uses.push_back({range, arrays[i], i < written});
  }
  std::ranges::sort(uses, {}, [](const Use& use) { return use.range.begin; });
  for (const Use* use = uses.begin(); use != uses.end(); ++use) {
    for (const Use* later = use + 1; later != uses.end() && later->range.begin < use->range.end; ++later) {
      if ((use->written || later->written) && !AreInterleaved(use->array, later->array)) return true;
    }
  }
  return false;
}

PyObject* MakeArray(const ArrayPattern& pattern, SymbolValues symbols, PyObject* owner) {
  PyArray_Descr* descr = DescrOf(pattern.dtype);
  const int rank = pattern.address.rank();
  npy_intp extents[NPY_MAXDIMS];
  npy_intp strides[NPY_MAXDIMS];
  const npy_intp unit = pattern.pieces == 1 ? PyDataType_ELSIZE(descr) : PyDataType_ELSIZE(descr) / pattern.pieces;
  bool is_empty = false;
  for (int axis = 0; axis < rank; ++axis) {
    // The sizes of an array on a path that was not taken are arbitrary.
    extents[axis] = std::max<int64_t>(pattern.shape[axis].Evaluate(symbols), 0);
    strides[axis] = pattern.address.strides[axis].Evaluate(symbols) * (pattern.maker != nullptr ? 1 : unit);
    is_empty |= extents[axis] == 0;
  }
  if (pattern.maker != nullptr) {
    return MakeTensor(pattern.maker, pattern.dtype, absl::MakeSpan(extents, rank), absl::MakeSpan(strides, rank), owner,
                      pattern.address.offset.Evaluate(symbols));
  }
  Py_INCREF(descr);
  if (owner == nullptr) {
    // NumPy is quicker to choose row-major strides than to examine given ones.
    bool is_row_major = true;
    npy_intp dense = PyDataType_ELSIZE(descr);
    for (int axis = rank - 1; axis >= 0; --axis)
      is_row_major = is_row_major && strides[axis] == dense && !__builtin_mul_overflow(dense, extents[axis], &dense);
    npy_intp* given = is_empty || is_row_major ? nullptr : strides;
    return PyArray_NewFromDescr(&PyArray_Type, descr, rank, extents, given, nullptr, 0, nullptr);
  }
  char* data = PyArray_BYTES(AsNdarray(owner));
  if (!is_empty) data += pattern.address.offset.Evaluate(symbols) * unit;
  const int flags = pattern.writeable ? NPY_ARRAY_WRITEABLE : 0;
  Ref view = Ref::Steal(PyArray_NewFromDescr(&PyArray_Type, descr, rank, extents, strides, data, flags, nullptr));
  return view && PyArray_SetBaseObject(AsNdarray(view.get()), Py_NewRef(owner)) == 0 ? view.release() : nullptr;
}

}  // namespace suture
