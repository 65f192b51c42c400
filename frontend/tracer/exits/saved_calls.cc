#include "frontend/tracer/exits/saved_calls.h"

#include <algorithm>
#include <bit>

#include "frontend/guards/guard_program.h"
#include "frontend/ops/library_function.h"
#include "frontend/python/containers.h"
#include "frontend/python/numpy_api.h"
#include "frontend/tracer/packed/boxing.h"

namespace suture {
namespace {

class RecordReader {
 public:
  RecordReader(PyObject* words, PyObject* invariants)
      : top_(static_cast<const int64_t*>(PyArray_DATA(AsNdarray(words))) + PyArray_DIM(AsNdarray(words), 0)),
        invariants_(ItemsOf(invariants)) {}

  int64_t TakeWord() { return *--top_; }

  Ref Rebuild(const SavedObject& saved) {
    using enum SavedObject::Form;
    std::vector<Ref> parts;
    for (const SavedObject& part : saved.parts) parts.push_back(Rebuild(part));
    const auto tuple = [&] { return TupleOf(parts, [](const Ref& part) { return part; }); };
    switch (saved.form) {
      case kNull: return {};
      case kInvariant: return Ref::Borrow(invariants_[saved.invariant]);
      case kNumber: return RebuildNumber(saved);
      case kTuple: return tuple();
      case kRange: return Ref::Checked(PyObject_Call(AsObject(&PyRange_Type), tuple().get(), nullptr));
      case kCell: return Ref::Checked(PyCell_New(parts[0].get()));
      case kIterator: {
        Ref iterator = Ref::Checked(PyObject_GetIter(parts[0].get()));
        Ref::Checked(PyObject_CallMethod(iterator.get(), "__setstate__", "(O)", parts[1].get()));
        return iterator;
      }
      case kView: return RebuildView(saved, SizesOf(parts));
      case kArray: return TakeArray(saved.dtype, SizesOf(parts));
      case kList: return RebuildList(saved);
    }
    return {};
  }

 private:
  static Shape SizesOf(const std::vector<Ref>& integers) {
    Shape sizes;
    for (const Ref& integer : integers) sizes.push_back(PyLong_AsLongLong(integer.get()));
    return sizes;
  }

  // A float has been saved as the bits of a double, and the imaginary parts of a block lie below its real ones.
  void TakeElements(DType dtype, int64_t count, char* target) {
    const int64_t* real = top_ -= count;
    const int64_t* imag = IsComplex(dtype) ? top_ -= count : real;
    for (int64_t i = 0; i < count; ++i, target += ByteSize(dtype)) {
      const auto x = std::bit_cast<double>(real[i]);
      const Scalar element = IsComplex(dtype) ? Scalar::FromComplex(dtype, x, std::bit_cast<double>(imag[i]))
                             : IsFloat(dtype) ? Scalar::FromFloat(dtype, x)
                                              : Scalar::FromInt(dtype, real[i]);
      element.Store(dtype, target);
    }
  }

  Ref TakeArray(DType dtype, const Shape& shape) {
    Ref array = Ref::Checked(MakeArray({dtype, shape, {RowMajorStrides(shape), 0}}, {}));
    TakeElements(dtype, PyArray_SIZE(AsNdarray(array.get())), PyArray_BYTES(AsNdarray(array.get())));
    return array;
  }

  Ref RebuildNumber(const SavedObject& saved) {
    ElementBytes bytes{};
    TakeElements(saved.dtype, 1, reinterpret_cast<char*>(&bytes));
    return DTypeOfPythonType(saved.type) ? ToPythonNumber({saved.dtype, &bytes})
                                         : Ref::Checked(PyArray_Scalar(&bytes, DescrOf(saved.dtype), nullptr));
  }

  Ref RebuildView(const SavedObject& saved, const Shape& sizes) const {
    const auto strides = sizes.begin() + std::ssize(sizes) / 2;
    const ArrayPattern view{
        saved.dtype, {sizes.begin(), strides}, {{strides, sizes.end() - 1}, sizes.back()}, saved.is_writeable};
    return Ref::Checked(MakeArray(view, {}, invariants_[saved.invariant]));
  }

  Ref RebuildList(const SavedObject& saved) {
    const int64_t length = TakeWord();
    std::vector<Ref> operands = {Ref::Checked(PyList_New(0)), Describe(saved.packing),
                                 Ref::Checked(PyArray_ZEROS(0, nullptr, NPY_BOOL, 0))};
    for (DType dtype : saved.packing.items.ColumnTypes()) operands.push_back(TakeArray(dtype, {length}));
    std::vector<PyObject*> borrowed;
    for (const Ref& operand : operands) borrowed.push_back(operand.get());
    Ref::Checked(FillContainer(borrowed.data(), borrowed.size()));
    return operands[0];
  }

  const int64_t* top_;
  absl::Span<PyObject* const> invariants_;
};

}  // namespace

std::vector<RealFrame> SavedCalls::Rebuild(PyObject* word_array, PyObject* invariant_tuple) const {
  RecordReader reader(word_array, invariant_tuple);
  std::vector<RealFrame> callers;
  for (int64_t format = reader.TakeWord(); format >= 0; format = reader.TakeWord()) {
    const ptrdiff_t first = std::ssize(callers);
    for (const CallFormat::SavedFrame& saved : (*formats)[format].frames) {
      RealFrame& frame = callers.emplace_back(RealFrame{.code = saved.code, .pc = saved.pc, .is_new = true});
      for (const SavedObject& object : saved.objects) frame.slots.push_back(reader.Rebuild(object));
      frame.function = std::move(frame.slots.back());
      frame.slots.pop_back();
    }
    std::reverse(callers.begin() + first, callers.end());
  }
  std::ranges::reverse(callers);
  return callers;
}

}  // namespace suture
