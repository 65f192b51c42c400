// Searches, sorts and takes medians of vectors. The sorts are NumPy's own C functions, so ties and NaNs fall as they do
// there.
#include <array>
#include <cmath>
#include <cstring>
#include <optional>
#include <string>
#include <type_traits>

#include "frontend/ops/numpy/library/subroutines.h"

namespace suture::numpy {
namespace {

// Beyond this, a call through Python costs little more, and lets other threads run.
constexpr int64_t kMostSorted = 2048;

// Returns `choose(Element())` for the C type of the dtype, or null if it has none that every other real type mixes
// with.
template <typename Choose>
Subroutine::Function ForElementsOf(DType dtype, Choose choose) {
  switch (dtype) {
    case DType::kI8: return choose(int8_t());
    case DType::kI16: return choose(int16_t());
    case DType::kI32: return choose(int32_t());
    case DType::kI64: return choose(int64_t());
    case DType::kU8: return choose(uint8_t());
    case DType::kU16: return choose(uint16_t());
    case DType::kU32: return choose(uint32_t());
    case DType::kF32: return choose(float());
    case DType::kF64: return choose(double());
    default: return nullptr;
  }
}

// The key is no NaN. The comparison is a quiet one, since a status flag would have the run repeated to look for a
// warning.
template <bool kIsRight>
bool LiesAfter(double key, double element) {
  return kIsRight ? std::islessequal(element, key) : std::isless(element, key);
}
template <bool kIsRight>
bool LiesAfter(int64_t key, int64_t element) {
  return kIsRight ? element <= key : element < key;
}

// The operands are the sorted array, the key and the position.
template <typename Element, typename Key, bool kIsRight>
bool Search(const Subroutine& /*self*/, const SubroutineOperand* x) {
  const Key key = x[1].At<Key>();
  const auto bisect = [&](auto lies_after) {
    int64_t first = 0;
    for (int64_t count = x[0].shape[0]; count > 0;) {
      // This is arithmetic, since no branch on the outcome could be predicted.
      const int64_t half = count / 2;
      const int64_t is_after = lies_after(static_cast<Key>(x[0].At<Element>(first + half)));
      first += -is_after & (half + 1);
      count = (count - is_after) / 2;
    }
    x[2].At<int64_t>() = first;
  };
  if (std::isnan(key)) {
    bisect([&](Key element) { return kIsRight || !std::isnan(element); });
  } else {
    bisect([&](Key element) { return LiesAfter<kIsRight>(key, element); });
  }
  return true;
}

bool SortInPlace(const Subroutine& self, const SubroutineOperand* x) {
  const int64_t count = x[0].shape[0];
  if (count <= 1) return true;
  return count <= kMostSorted && x[0].strides[0] == 1 &&
         (*static_cast<PyArray_SortFunc* const*>(self.data))(x[0].data, count, nullptr) == 0;
}

template <typename Element>
bool Argsort(const Subroutine& self, const SubroutineOperand* x) {
  const int64_t count = x[0].shape[0];
  if (count > kMostSorted || (count > 1 && x[1].strides[0] != 1)) return false;
  std::array<Element, kMostSorted> elements;
  auto* order = static_cast<npy_intp*>(x[1].data);
  for (int64_t i = 0; i < count; ++i) elements[i] = x[0].At<Element>(i), order[i] = i;
  return count <= 1 ||
         (*static_cast<PyArray_ArgSortFunc* const*>(self.data))(elements.data(), order, count, nullptr) == 0;
}

// Converting to double keeps the order, and NumPy takes the mean of integers in that type too.
template <typename Element>
bool MedianOfVector(const Subroutine& self, const SubroutineOperand* x) {
  using Result = std::conditional_t<std::is_same_v<Element, float>, float, double>;
  const int64_t count = x[0].shape[0];
  if (count <= 0 || count > kMostSorted) return false;
  std::array<double, kMostSorted> sorted;
  for (int64_t i = 0; i < count; ++i) sorted[i] = static_cast<double>(x[0].At<Element>(i));
  if ((*static_cast<PyArray_SortFunc* const*>(self.data))(sorted.data(), count, nullptr) != 0) return false;
  // NumPy's sum starts from a positive zero.
  Result mean = Result{0} + static_cast<Result>(sorted[count / 2]);
  if (count % 2 == 0) mean = (static_cast<Result>(sorted[count / 2 - 1]) + mean) / 2;
  // It takes that mean before it looks for NaNs, and may warn of an overflow or of `inf - inf`.
  if (!std::isfinite(mean) && !std::isnan(sorted[count / 2])) return false;
  x[1].At<Result>() = std::isnan(sorted[count - 1]) ? static_cast<Result>(sorted[count - 1]) : mean;
  return true;
}

PyArray_ArrFuncs& FunctionsOf(DType dtype) { return *PyDataType_GetArrFuncs(DescrOf(dtype)); }

// Returns the argument `a` if it is a small vector, and the call is about its one axis.
std::optional<Value> SmallVector(LibraryCall& call) {
  const std::optional<Value> a = call.Elements("a", 1);
  Object* axis = call["axis"];
  if (!a || !call.IsSmall(a->shape()[0], kMostSorted)) return std::nullopt;
  if (axis != nullptr && TypeOf(call.trace, axis) != &PyLong_Type) return std::nullopt;
  const int64_t number = call.Int("axis", 0);
  return number == 0 || number == -1 ? a : std::nullopt;
}

// Returns nullopt unless the argument is absent, and so has this default, or is a str.
std::optional<std::string> PlainText(LibraryCall& call, std::string_view parameter, const char* otherwise) {
  if (call[parameter] != nullptr && TypeOf(call.trace, call[parameter]) != &PyUnicode_Type) return std::nullopt;
  return call.Text(parameter, otherwise);
}

std::optional<NPY_SORTKIND> KindOfSort(LibraryCall& call) {
  if (!call.HasOnly({"a", "axis", "kind"})) return std::nullopt;
  const std::optional<std::string> kind = PlainText(call, "kind", "quicksort");
  if (kind == "stable" || kind == "mergesort") return NPY_STABLESORT;
  return kind == "quicksort" ? std::optional(NPY_QUICKSORT) : std::nullopt;
}

// Checks that NumPy's method still orders ties as the function in its table does.
bool OrdersTiesAlike(const Subroutine& argsort, DType dtype, NPY_SORTKIND kind) {
  constexpr npy_intp kCount = 100;
  std::array<int64_t, kCount> order;
  const Ref sample = Ref::Checked(PyArray_SimpleNew(1, &kCount, DescrOf(dtype)->type_num));
  PyArrayObject* ties = AsNdarray(sample.get());
  for (int i = 0; i < kCount; ++i) Scalar::FromInt(dtype, i * i % 7).Store(dtype, PyArray_GETPTR1(ties, i));
  const SubroutineOperand operands[] = {{PyArray_DATA(ties), {kCount, 1}, {1, 0}}, {order.data(), {kCount, 1}, {1, 0}}};
  const Ref expected = Ref::Checked(PyArray_ArgSort(ties, 0, kind));
  return argsort(operands) && std::memcmp(order.data(), PyArray_DATA(AsNdarray(expected.get())), sizeof(order)) == 0;
}

}  // namespace

void OfferSearch(LibraryCall& call) {
  const std::optional<std::string> side = PlainText(call, "side", "left");
  if (!call.HasOnly({"a", "v", "side"}) || (side != "left" && side != "right")) return;
  const std::optional<Value> key = call.Number("v");
  const std::optional<Value> a = key ? call.Elements("a", 1) : std::nullopt;
  if (!a) return;
  // NumPy's common type holds both exactly, unless it is float64 itself.
  const bool is_real = IsFloat(a->dtype()) || IsFloat(key->dtype());
  const Subroutine::Function search = ForElementsOf(a->dtype(), [&]<typename Element>(Element) {
    if (is_real) return side == "right" ? Search<Element, double, true> : Search<Element, double, false>;
    return side == "right" ? Search<Element, int64_t, true> : Search<Element, int64_t, false>;
  });
  if (search != nullptr) call.offer = {{search}, {*a, Cast(*key, is_real ? DType::kF64 : DType::kI64)}, DType::kI64};
}

void OfferSortInPlace(LibraryCall& call) {
  const std::optional<NPY_SORTKIND> kind = KindOfSort(call);
  const std::optional<Value> a = kind ? SmallVector(call) : std::nullopt;
  if (a && FunctionsOf(a->dtype()).sort[*kind] != nullptr)
    call.offer = {{SortInPlace, &FunctionsOf(a->dtype()).sort[*kind]}, {}, a->dtype()};
}

void OfferArgsort(LibraryCall& call) {
  const std::optional<NPY_SORTKIND> kind = KindOfSort(call);
  const std::optional<Value> a = kind ? SmallVector(call) : std::nullopt;
  if (!a || FunctionsOf(a->dtype()).argsort[*kind] == nullptr) return;
  const Subroutine argsort{ForElementsOf(a->dtype(), []<typename Element>(Element) { return Argsort<Element>; }),
                           &FunctionsOf(a->dtype()).argsort[*kind]};
  if (argsort.function != nullptr && OrdersTiesAlike(argsort, a->dtype(), *kind))
    call.offer = {argsort, {*a}, DType::kI64};
}

void OfferMedian(LibraryCall& call) {
  PyArray_SortFunc* const& sort = FunctionsOf(DType::kF64).sort[NPY_QUICKSORT];
  const std::optional<Value> a = call.HasOnly({"a", "axis"}) && sort != nullptr ? SmallVector(call) : std::nullopt;
  if (!a) return;
  const Subroutine median{ForElementsOf(a->dtype(), []<typename Element>(Element) { return MedianOfVector<Element>; }),
                          &sort};
  if (median.function != nullptr) call.offer = {median, {*a}, a->dtype() == DType::kF32 ? DType::kF32 : DType::kF64};
}

}  // namespace suture::numpy
