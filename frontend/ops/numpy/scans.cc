#include "frontend/ops/numpy/scans.h"

#include <algorithm>
#include <string>
#include <utility>

#include "frontend/ops/loops.h"
#include "frontend/ops/numpy/error_state.h"
#include "frontend/ops/numpy/functions.h"

namespace suture::numpy {
namespace {

// Returns `ufunc.reduce(np.ones(count, given), dtype=requested)`, or null if that raises.
Ref ReduceSample(std::string_view ufunc, int count, DType given, std::optional<DType> requested) {
  const Ref ones = Ref::Checked(PyObject_CallFunction(Import("numpy.ones"), "iO", count, DescrOf(given)));
  Ref result = Ref::Steal(PyObject_CallMethod(Import("numpy._core.umath." + std::string(ufunc)), "reduce", "OiO",
                                              ones.get(), 0, requested ? AsObject(DescrOf(*requested)) : Py_None));
  if (!result && PyErr_ExceptionMatches(PyExc_Exception) == 0) throw PythonError();
  PyErr_Clear();
  return result;
}

Shape ExtentsOf(const Shape& shape, const Axes& axes) {
  Shape selected;
  for (int axis : axes) selected.push_back(shape[axis]);
  return selected;
}

// Scalar loops run over the `outer` axes and then `along` the reduced ones. The `inner` axes are faster in memory than
// all of those. They form the rows that each step works on, and so are vectorised.
class ScanLoops {
 public:
  ScanLoops(Trace& trace, const UfuncLoop& step, Value terms, const Axes& axes, const Axes& order)
      : trace_(trace), step_(step), terms_(terms), shape_(terms.shape()) {
    for (int axis : order) {
      if (std::ranges::count(axes, axis) == 0) {
        inner_.push_back(axis);
        continue;
      }
      along_.push_back(axis);
      outer_.insert(outer_.end(), inner_.begin(), inner_.end());
      inner_.clear();
    }
  }

  // Stores every partial result in `target` if `keeps_each`. Otherwise it stores only the last, and `target` has extent
  // 1 along the reduced axes.
  void Run(const Array& target, std::optional<Value> start, std::optional<Value> mask, bool keeps_each) {
    const Shape row = ExtentsOf(shape_, inner_);
    const Affine dense{RowMajorStrides(row), 0};
    const Value memory = trace_.arrays().Flush(*target.storage);
    const Value state = trace_.builder().Alloc(step_.dtype, row, dense.strides);
    const auto carry = [&](const IndexMap& place, Value value) {
      Store(state, dense, value);
      if (keeps_each) Store(memory, Compose(target.address, place, Rank(row)), Load(state, row, dense));
    };
    const auto advance = [&](const IndexMap& place) {
      const Value before = Load(state, row, dense);
      const Value after = ApplyLoop(step_.ufunc, before, View(terms_, row, place));
      carry(place, mask ? Select(View(*mask, row, place), after, before) : after);
    };
    ForEachElement(trace_, ExtentsOf(shape_, outer_), [&](Indices outer) {
      const IndexMap first = MapOf(outer, Shape(along_.size()));
      if (start) {
        carry(first, Broadcast(*start, row));
        ForEachElementWithPolls(trace_, ExtentsOf(shape_, along_),
                                [&](Indices along) { advance(MapOf(outer, along)); });
      } else {
        carry(first, View(terms_, row, first));
        ForEachElementWithPolls(trace_, {shape_[along_[0]] - 1}, [&](Indices i) { advance(MapOf(outer, {i[0] + 1})); });
      }
      if (!keeps_each) Store(memory, Compose(target.address, first, Rank(row)), Load(state, row, dense));
    });
    trace_.arrays().NoteStore(*target.storage);
  }

 private:
  // Returns the index map of one row of the terms.
  IndexMap MapOf(Indices outer, Indices along) const {
    const int rank = static_cast<int>(inner_.size());
    IndexMap map(shape_.size(), {Strides(rank), 0});
    for (size_t i = 0; i < outer_.size(); ++i) map[outer_[i]].offset = outer[i];
    for (size_t i = 0; i < along_.size(); ++i) map[along_[i]].offset = along[i];
    for (int i = 0; i < rank; ++i) map[inner_[i]] = AlongAxis(i, rank);
    return map;
  }

  Trace& trace_;
  UfuncLoop step_;
  Value terms_;
  Shape shape_;
  Axes outer_;
  Axes along_;
  Axes inner_;
};

// Returns the IR's primitive for this scan, if it has one. The other scans become scalar loops.
std::optional<Op> PrimitiveScan(std::string_view ufunc, DType dtype) {
  constexpr std::pair<std::string_view, Op> kScans[] = {
      {"add", Op::kCumSum}, {"multiply", Op::kCumProd}, {"maximum", Op::kCumMax}, {"minimum", Op::kCumMin}};
  const auto* found = std::ranges::find(kScans, ufunc, &std::pair<std::string_view, Op>::first);
  const bool has_one = found != std::end(kScans) && Accepts(found->second, dtype) && !IsNarrowFloat(dtype);
  return has_one ? std::optional(found->second) : std::nullopt;
}

Object* Scan(Trace& trace, std::string_view ufunc, const Operand& x, int axis, Object* dtype, Object* target) {
  const std::optional<Operand> out = ToOut(trace, target);
  std::optional<DType> requested = ToDType(trace, dtype);
  if (out && !requested && (ufunc == "add" || ufunc == "multiply")) requested = ResultType({x, *out});
  const UfuncLoop step = ResolveUfuncLoop(trace, ufunc, x.dtype, requested);
  if (out && !SameShape(trace.shapes(), out->shape(), x.shape())) Reject();
  if (out && out->dtype != step.dtype) Decline("an `out=` of another dtype");

  const Axes order = IterationOrder(trace, {x}, x.rank());
  const Operand result = Allocate(trace, step.dtype, x.shape(), order);
  if (const std::optional<Op> op = PrimitiveScan(ufunc, step.dtype)) {
    Write(trace, result, suture::Scan(*op, Read(trace, x, step.dtype), axis));
  } else if (!IsEmpty(x.shape())) {
    ScanLoops sweep(trace, step, Read(trace, x, step.dtype), {axis}, order);
    const auto run = [&] { sweep.Run(result.array, std::nullopt, std::nullopt, /*keeps_each=*/true); };
    const Condition has_elements = x.shape()[axis] > 0;
    trace.arrays().Flush(*result.array.storage);
    if (trace.shapes().Prove(has_elements)) {
      run();
    } else {
      If(trace.values.ConditionValue(has_elements), run);
    }
  }
  if (IsInexact(step.dtype))
    NoteErrorsOfLoop(trace, ufunc, "accumulate", Read(trace, result),
                     RunningErrorSummary(Read(trace, x, step.dtype), axis));
  if (!out) return ToObject(trace, result);
  Write(trace, *out, Read(trace, result));
  return out->object;
}

Object* Cumulative(Trace& trace, std::string_view ufunc, const Arguments& arguments) {
  const auto [a, axis, dtype, out] = Bind<4>(arguments, {"a", "axis=", "dtype=", "out="});
  Operand x = ToArray(trace, a);
  if (!Given(trace, axis) || x.rank() == 0) x = Flattened(trace, x);
  return Scan(trace, ufunc, x, Given(trace, axis) ? ToAxis(trace, axis, x.rank()) : 0, dtype, out);
}

constexpr Binding kScansBindings[] = {
    {"cumsum", [](Trace& trace, const Arguments& a) { return Cumulative(trace, "add", a); }, Binding::kBoth},
    {"cumprod", [](Trace& trace, const Arguments& a) { return Cumulative(trace, "multiply", a); }, Binding::kBoth},
};

}  // namespace

UfuncLoop ResolveUfuncLoop(Trace& trace, std::string_view ufunc, DType given, std::optional<DType> requested) {
  if (ufunc == "ldexp") Decline("any array");
  if (IsComplex(given) && requested && !IsComplex(*requested)) Decline("complex elements and a real `dtype=`");
  const Ref sample = ReduceSample(ufunc, 1, given, requested);
  if (!sample) Reject();
  const std::optional<DType> dtype = DTypeOfScalarType(Py_TYPE(sample.get()));
  if (!dtype) Decline("this dtype");
  if (ufunc == "power" && IsSigned(*dtype)) Decline("signed integers");
  if (MayReportFloatErrors(ufunc, *dtype)) RequireUntrappedFloatErrors(trace);
  return {ufunc, *dtype};
}

std::optional<Value> IdentityOf(Trace& trace, const UfuncLoop& step) {
  const Ref identity = ReduceSample(step.ufunc, 0, step.dtype, step.dtype);
  if (!identity) return std::nullopt;
  return trace.builder().Constant(step.dtype, ToScalar(identity.get(), step.dtype));
}

Value ReduceInOrder(Trace& trace, const UfuncLoop& step, Value terms, const Axes& axes, const Axes& order,
                    std::optional<Value> start, std::optional<Value> mask) {
  Shape shape = terms.shape();
  for (int axis : axes) shape[axis] = 1;
  const Operand result = Allocate(trace, step.dtype, shape, order);
  if (!IsEmpty(shape)) ScanLoops(trace, step, terms, axes, order).Run(result.array, start, mask, /*keeps_each=*/false);
  return trace.arrays().Read(DropAxes(result.array, axes));
}

Object* ReduceSegments(Trace& trace, std::string_view ufunc, const Arguments& arguments) {
  const auto [a, indices, axis, dtype, out] = Bind<5>(arguments, {"array", "indices", "axis=", "dtype=", "out="});
  DeclineIfGiven(trace, out, "out");
  const Operand x = ToArray(trace, a);
  const Operand starts = ToArray(trace, indices);
  if (!CanCast(starts.dtype, DType::kI64, NPY_SAFE_CASTING)) Decline("indices of this dtype");
  if (starts.rank() != 1) Reject();
  const int along = ToAxis(trace, axis, x.rank());
  const UfuncLoop step = ResolveUfuncLoop(trace, ufunc, x.dtype, ToDType(trace, dtype));
  if (IsNarrowFloat(step.dtype) || IsEmpty(x.shape()) || IsEmpty(starts.shape())) Decline("float16 or no elements");
  const SymInt length = x.shape()[along];
  const SymInt count = starts.shape()[0];
  const Value positions = Read(trace, starts, DType::kI64);
  Expect(trace, Reduce(Op::kMin, (positions >= 0) & (positions < trace.values.SizeValue(length)), {0}));

  Shape shape = x.shape();
  shape[along] = count;
  const Axes order = IterationOrder(trace, {x.View(Slice(x.array, along, {0, 1}))}, x.rank());
  const Operand result = Allocate(trace, step.dtype, shape, order);
  const Value memory = trace.arrays().Flush(*result.array.storage);
  Axes along_first = AllAxes(x.rank());
  std::rotate(along_first.begin(), along_first.begin() + along, along_first.begin() + along + 1);
  const Value rows = Read(trace, x.View(Permute(x.array, along_first)), step.dtype);
  const Shape row = WithoutAxes(shape, {along});
  const Affine dense{RowMajorStrides(row), 0};
  const Value state = trace.builder().Alloc(step.dtype, row, dense.strides);
  ForEachIndex(trace, count, [&](const SymInt& segment) {
    const SymInt first = BindCount(trace, ElementOf(positions, {segment}), length - 1);
    const Value next = ElementOf(positions, {Min(segment + 1, count - 1)});
    const Value end = Select(trace.values.ConditionValue(segment + 1 < count), next, trace.values.SizeValue(length));
    const SymInt rest =
        BindCount(trace, Maximum(end - trace.values.SizeValue(first + 1), Like(end, 0)), length - first - 1);
    Store(state, dense, ElementOf(rows, {first}));
    const auto absorb = [&](Value term) { Store(state, dense, ApplyLoop(ufunc, Load(state, row, dense), term)); };
    if (ufunc == "add" && IsInexact(step.dtype)) {  // A sequential sum would be less accurate than NumPy's.
      Shape others = row;
      others.insert(others.begin(), rest);
      IndexMap map = IdentityMap(x.rank());
      map[0].offset = first + 1;
      If(trace.values.ConditionValue(rest > 0), [&] { absorb(Reduce(Op::kSum, View(rows, others, map), {0})); });
    } else {
      ForEachElementWithPolls(trace, {rest}, [&](Indices i) { absorb(ElementOf(rows, {first + i[0] + 1})); });
    }
    Store(memory, Pick(result.array, along, segment).address, Load(state, row, dense));
  });
  trace.arrays().NoteStore(*result.array.storage);
  if (IsInexact(step.dtype))
    NoteErrorsOfLoop(trace, ufunc, "reduceat", Read(trace, result),
                     ErrorSummary(Read(trace, x, step.dtype), AllAxes(x.rank())));
  return ToObject(trace, result);
}

Object* AccumulateWithUfunc(Trace& trace, std::string_view ufunc, const Arguments& arguments) {
  const auto [a, axis, dtype, out] = Bind<4>(arguments, {"array", "axis=", "dtype=", "out="});
  if (axis != nullptr && !trace.values.AsSize(axis)) Decline("an `axis=` that is not an integer");
  const Operand x = ToArray(trace, a);
  return Scan(trace, ufunc, x, ToAxis(trace, axis, x.rank()), dtype, out);
}

void AddScans(ModelTable& table) { AddBindings(table, kScansBindings); }

}  // namespace suture::numpy
