// Models the functions that write or accumulate at given indices.
#include <optional>
#include <string_view>
#include <utility>

#include "frontend/ops/numpy/functions.h"
#include "frontend/ops/numpy/index_modes.h"
#include "frontend/ops/numpy/subscript.h"
#include "frontend/ops/selection.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

// Returns what `put` and its relatives write, as a vector of the target's dtype.
Operand ToValues(Trace& trace, const Operand& target, Object* object, NPY_CASTING casting) {
  const Operand values =
      IsTupleOrList(trace, object) ? FromNested(trace, object, target.dtype) : ToOperand(trace, object);
  if (values.is_array() && !CanCast(values.dtype, target.dtype, casting)) Reject();
  if (MayShareMemory(trace, target, values)) Decline("values that may share memory with the target");
  if (!ExpectNonEmpty(trace.shapes(), ElementCount(values.shape()))) Decline("no values");
  return Flattened(trace, ArrayFromValue(trace, Read(trace, values, target.dtype)));
}

// Repeats the elements of a vector cyclically, to fill `shape` in row-major order.
Value Cycled(Trace& trace, const Operand& values, const Shape& shape) {
  const SymInt& count = values.shape()[0];
  const Affine position{RowMajorStrides(shape), 0};
  if (count == 1) return Read(trace, values.View(Pick(values.array, 0, 0)));
  if (trace.shapes().DecideOr(ElementCount(shape) <= count, false)) return View(Read(trace, values), shape, {position});
  const Value wrapped = Apply(Op::kRemainder, {trace.builder().Index(shape, position), trace.values.SizeValue(count)});
  return Gather(trace, {values.array, {{wrapped, false}}, shape});
}

// Reshapes a mask to the shape of the target, which must have as many elements.
Operand ToMaskFor(Trace& trace, const Operand& target, Object* object) {
  const Operand mask = ToArray(trace, object);
  if (!trace.shapes().Expect(Equal(ElementCount(mask.shape()), ElementCount(target.shape())))) Reject();
  if (MayShareMemory(trace, target, mask)) Decline("a mask that may share memory with the target");
  return Reshape(trace, ArrayFromValue(trace, Read(trace, mask, DType::kBool)), target.shape());
}

Object* Put(Trace& trace, Object* array, Object* indices, Object* values, Object* mode) {
  const Operand target = WithRank(ToTarget(trace, array), 1);
  const Operand given = Flattened(trace, ToIntegers(trace, indices));
  if (MayShareMemory(trace, target, given)) Decline("indices that may share memory with the target");
  const Operand source = ToValues(trace, target, values, NPY_UNSAFE_CASTING);
  const SymInt size = ElementCount(target.shape());
  const IndexArray index = ApplyMode(trace, given, size, ToIndexMode(trace, mode), true);
  Picks picks{target.array, {}, given.shape()};
  if (const std::optional<Array> flat = ReshapeView(trace.shapes(), target.array, {size})) {
    picks = {*flat, {index}, given.shape()};
  } else {
    for (const Value& each : Unravel(FromStart(index, size), target.shape())) picks.indices.push_back({each, false});
  }
  WritePicks(trace, picks, {0}, Cycled(trace, source, picks.shape));
  return trace.objects.None();
}

Object* PutFunction(Trace& trace, const Arguments& arguments) {
  const auto [a, ind, v, mode] = Bind<4>(arguments, {"a", "ind", "v", "mode="});
  return Put(trace, a, ind, v, mode);
}

Object* PutMethod(Trace& trace, const Arguments& arguments) {
  const auto [self, indices, values, mode] = Bind<4>(arguments, {"self", "/", "indices", "values", "mode="});
  return Put(trace, self, indices, values, mode);
}

Object* PutAlongAxis(Trace& trace, const Arguments& arguments) {
  const auto [arr, indices, values, axis] = Bind<4>(arguments, {"arr", "indices", "values", "axis"});
  if (IsNone(trace, axis)) Decline("`axis=None`");
  const Operand target = ToTarget(trace, arr);
  WriteAdvanced(trace, IndexAlongAxis(trace, target, indices, ToAxis(trace, axis, target.rank())), values);
  return trace.objects.None();
}

Object* PutMask(Trace& trace, const Arguments& arguments) {
  const auto [a, mask, values] = Bind<3>(arguments, {"a", "/", "mask", "values"});
  const Operand target = ToTarget(trace, a);
  const Operand chosen = ToMaskFor(trace, target, mask);
  WriteWhere(trace, target, Cycled(trace, ToValues(trace, target, values, NPY_SAFE_CASTING), target.shape()), chosen);
  return trace.objects.None();
}

Object* Place(Trace& trace, const Arguments& arguments) {
  const auto [arr, mask, vals] = Bind<3>(arguments, {"arr", "mask", "vals"});
  const Operand target = WithRank(ToTarget(trace, arr), 1);
  const Operand chosen = ToMaskFor(trace, target, mask);
  const Operand values = ToValues(trace, target, vals, NPY_SAFE_CASTING);
  const Picks picks = SelectionOf(trace, Read(trace, chosen)).From(target.array);
  WritePicks(trace, picks, {0}, Cycled(trace, values, picks.shape));
  return trace.objects.None();
}

Object* Bincount(Trace& trace, const Arguments& arguments) {
  constexpr int64_t kMostBins = int64_t{1} << 40;
  constexpr int64_t kTypicalBins = 256;
  const auto [x, weights, minlength] = Bind<3>(arguments, {"x", "/", "weights=", "minlength="});
  const Operand given = ToIntegers(trace, x);
  if (given.rank() != 1) Reject();
  Value terms = trace.values.SizeValue(1);
  if (Given(trace, weights)) {
    const Operand each = ToArray(trace, weights);
    if (!SameShape(trace.shapes(), each.shape(), given.shape()) || IsComplex(each.dtype)) Reject();
    if (!ExpectNonEmpty(trace.shapes(), given.shape()[0])) Decline("weights and no elements");
    terms = Read(trace, each, DType::kF64);
  }
  const SymInt fewest = minlength != nullptr ? ToExtent(trace, minlength) : 0;
  RequireAllocatable(trace, {fewest});
  // Negative bins become huge as unsigned numbers, so one comparison checks both bounds.
  const Value bins = Read(trace, given, DType::kI64);
  const Value highest = Reduce(Op::kMax, Cast(bins, DType::kU64), {0});
  Expect(trace, highest < static_cast<double>(kMostBins));
  const Value needed = Cast(highest, DType::kI64) + trace.values.SizeValue(Min(given.shape()[0], 1));
  const SymInt count =
      trace.values.BindSize(Maximum(needed, trace.values.SizeValue(fewest)), {0, kMostBins}, kTypicalBins, "count");
  if (!count.is_constant()) trace.shapes().Assume(count >= fewest);
  const Operand totals = ArrayFromValue(trace, Like(terms, 0), {count}, {0});
  const Value indices = given.dtype == DType::kBool ? bins : Read(trace, given);
  Scatter(trace, {totals.array, {{indices, false}}, given.shape()}, {0}, terms,
          [](Value total, Value term) { return total + term; });
  return ToObject(trace, totals);
}

constexpr Binding kScatteringBindings[] = {
    {"put", PutFunction},
    {"put", PutMethod, Binding::kMethod},
    {"put_along_axis", PutAlongAxis},
    {"putmask", PutMask},
    {"place", Place},
    {"bincount", Bincount},
};

}  // namespace

void AddScattering(ModelTable& table) { AddBindings(table, kScatteringBindings); }

Object* UfuncAt(Trace& trace, std::string_view ufunc, int arity, const Arguments& arguments) {
  if (arity > 2 || std::cmp_not_equal(arguments.size(), arity + 1) || !arguments.keywords.empty()) Reject();
  // A power of integers needs a check, which cannot be in the loop.
  if (ufunc == "power") Decline("any array");
  const Operand target = ToTarget(trace, arguments[0]);
  const Subscript subscript = ToSubscript(trace, target, arguments[1]);
  const Operand operand = ToArray(trace, arity == 2 ? arguments[2] : trace.objects.Int(0));
  const auto combine = [&](Value old, Value value) {
    Operands inputs = {ArrayFromValue(trace, old), ArrayFromValue(trace, value)};
    inputs.resize(arity, inputs[0]);
    return Read(trace, Ufunc(trace, ufunc, inputs), target.dtype);
  };
  // NumPy rejects unsuitable dtypes even if there are no indices.
  combine(trace.builder().Constant(target.dtype, {}), trace.builder().Constant(operand.dtype, {}));
  if (subscript.is_basic()) {
    if (!BroadcastsTo(trace.shapes(), operand.shape(), subscript.view.shape())) Reject();
    Write(trace, subscript.view, combine(Read(trace, subscript.view), Read(trace, operand)));
    return trace.objects.None();
  }
  const Picks picks = ToPicks(trace, subscript);
  WritePicks(trace, picks, VisitingOrder(trace, subscript, picks, std::nullopt),
             AlignWithPicks(trace, subscript, picks, Read(trace, operand)), combine);
  return trace.objects.None();
}

}  // namespace suture::numpy
