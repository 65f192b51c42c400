#include "frontend/ops/numba/numba.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/advanced_index.h"
#include "frontend/ops/numpy/library/library_call.h"
#include "frontend/ops/numpy/order.h"
#include "frontend/python/prelude.h"
#include "frontend/tracer/objects/calls.h"
#include "frontend/tracer/objects/numbers.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numba {
namespace {

using numpy::Decline;
using numpy::LibraryCall;
using numpy::Parameter;

// A library call works on a copy of an array that it writes to, which costs too much in each turn if that is longer.
constexpr int64_t kLongestCopyInLoop = 4096;
constexpr int64_t kTypicalExtent = 256;

Ref TupleOf(const std::vector<Ref>& items) {
  Ref tuple = Ref::Checked(PyTuple_New(std::ssize(items)));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i) PyTuple_SET_ITEM(tuple.get(), i, Py_NewRef(items[i].get()));
  return tuple;
}

bool IsNamedTuple(PyTypeObject* type) {
  return PyType_IsSubtype(type, &PyTuple_Type) != 0 &&
         Ref::Checked(PyObject_CallOneArg(Prelude("numba.values.is_named_tuple"), AsObject(type))).get() == Py_True;
}

// Returns an object to which Numba gives the type that it would give the argument, and guards that type.
Ref ExampleOf(Trace& trace, Object* argument) {
  PyTypeObject* type = TypeOf(trace, argument);
  if (DTypeOfPythonType(type) || DTypeOfScalarType(type)) {
    // A larger int is not an int64 to Numba, and this breaks for one.
    if (type == &PyLong_Type && !KnownSize(argument)) trace.values.NumberValue(argument);
    return numpy::ExampleNumber(type, 1);
  }
  if (const ArrayValue* value = trace.values.AsArray(argument)) {
    const auto is = [&](numpy::Order order) { return numpy::IsContiguous(trace, value->array, order); };
    const char* layout = is(numpy::Order::kC) ? "C" : is(numpy::Order::kF) ? "F" : "A";
    return Ref::Checked(PyObject_CallFunction(Prelude("numba.values.example_array"), "Oisi",
                                              DescrOf(value->array.dtype()), value->array.rank(), layout,
                                              value->writeable ? 1 : 0));
  }
  if (type == &PyTuple_Type || IsNamedTuple(type)) {
    std::vector<Ref> items;
    for (Object* item : Objects(ItemsOf(trace, argument))) items.push_back(ExampleOf(trace, item));
    return Ref::Checked(
        PyObject_CallFunctionObjArgs(Prelude("numba.values.tuple_of"), type, TupleOf(items).get(), nullptr));
  }
  if (!trace.folder.IsPure(argument)) numpy::DeclineObject(trace, argument);
  return Ref::Borrow(Fix(trace, argument));
}

// Each jitted function has a type of its own, except in a tuple, where Numba makes it a pointer.
Ref ExampleOfArgument(Trace& trace, Object* argument) {
  const bool is_jitted = AsObject(TypeOf(trace, argument)) == Prelude("numba.helpers.CPUDispatcher");
  return is_jitted ? Ref::Borrow(Fix(trace, argument)) : ExampleOf(trace, argument);
}

// The first argument is a helper, or a step inside one.
Object* RoutineFor(Trace& trace, const Arguments& arguments) {
  std::vector<Ref> examples = {Ref::Borrow(Fix(trace, arguments[0]))};
  for (Object* argument : arguments.WithoutFirst().positional) examples.push_back(ExampleOfArgument(trace, argument));
  const Ref keywords = Ref::Checked(PyDict_New());
  for (const auto& [name, value] : arguments.keywords) {
    if (PyDict_SetItem(keywords.get(), name->hint.get(), ExampleOfArgument(trace, value).get()) < 0)
      throw PythonError();
  }
  const Ref routine =
      Ref::Checked(PyObject_Call(Prelude("numba.helpers.routine_for"), TupleOf(examples).get(), keywords.get()));
  if (PyUnicode_Check(routine.get())) Decline(ToUtf8(routine.get()));
  return trace.objects.Constant(routine);
}

Object* Perform(Trace& trace, const Arguments& arguments) {
  Object* routine = numpy::RunModel("a step of a Numba function", [&] { return RoutineFor(trace, arguments); });
  return Call(trace, routine, arguments.WithoutFirst());
}

// `recompile` replaces all the compilations of a dispatcher, and freezes its globals anew.
PyObject* FirstCompilation(PyObject* const* a, size_t) {
  const Ref overloads = Ref::Steal(PyObject_GetAttr(a[0], a[1]));
  Py_ssize_t position = 0;
  PyObject* first = Py_None;
  if (overloads && PyDict_Check(overloads.get())) PyDict_Next(overloads.get(), &position, nullptr, &first);
  return overloads ? Py_NewRef(first) : nullptr;
}

// A ufunc may prefer a loop that it has compiled later. The attribute is `ntypes`.
PyObject* CountOfLoops(PyObject* const* a, size_t) { return PyObject_GetAttr(a[0], a[1]); }

// `state` reads that attribute of the helper on which the choice of a routine depends.
Model CallOfHelper(Native state, const char* attribute) {
  return [=](Trace& trace, const Arguments& arguments) {
    Object* helper = arguments[0];
    const std::string name = ToUtf8(GetAttribute(Fix(trace, helper), "__name__").get());
    Object* routine =
        numpy::RunModel(absl::StrCat("Numba's `", name, "`"), [&] { return RoutineFor(trace, arguments); });
    if (!helper->is_constant())
      Fix(trace, trace.reads.Read(state, {helper, trace.objects.String(attribute)}, "what Numba has compiled of $0"));
    return Call(trace, routine, arguments.WithoutFirst());
  };
}

Object* Wrapping(Trace& trace, const Arguments& arguments) {
  if (!IsComputedNumber(arguments[1]) && !IsComputedNumber(arguments[2])) return nullptr;
  const std::pair<const char*, Operation> operations[] = {{"operator.add", Operation::kAdd},
                                                          {"operator.sub", Operation::kSubtract},
                                                          {"operator.mul", Operation::kMultiply},
                                                          {"operator.lshift", Operation::kShiftLeft},
                                                          {"operator.pow", Operation::kPower}};
  for (const auto& [path, operation] : operations) {
    if (Fix(trace, arguments[0]) == Import(path)) return ComputeWrapping(trace, operation, arguments[1], arguments[2]);
  }
  return nullptr;
}

// Returns the lowest and the highest address of an array's elements.
std::pair<Value, Value> Bounds(Trace& trace, const Array& array) {
  Value lowest = trace.values.SizeValue(array.address.offset);
  Value highest = lowest;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const Value reach = trace.values.SizeValue((array.shape[axis] - 1) * array.strides()[axis]);
    lowest = lowest + Minimum(reach, Like(reach, 0));
    highest = highest + Maximum(reach, Like(reach, 0));
  }
  return {lowest, highest};
}

// It may give false for arrays whose elements interleave without meeting.
Object* IsOrderless(Trace& trace, const Arguments& arguments) {
  return numpy::RunModel("an update in a Numba function", [&] {
    const numpy::Operand target = numpy::ToOperand(trace, arguments[0]);
    const numpy::Operand source = numpy::ToOperand(trace, arguments[1]);
    const Array& a = target.array;
    const Array& b = source.array;
    if (!numpy::MayShareMemory(trace, target, source) || numpy::SameElements(a, b)) return trace.objects.Bool(true);
    if (a.storage != b.storage || a.part != b.part || a.viewed_as || b.viewed_as) return trace.objects.Bool(false);
    const auto [a_lowest, a_highest] = Bounds(trace, a);
    const auto [b_lowest, b_highest] = Bounds(trace, b);
    Value is_orderless = (a_highest < b_lowest) | (b_highest < a_lowest);
    if (a.shape == b.shape && a.strides() == b.strides()) {
      const Value distance = Abs(a_lowest - b_lowest);
      is_orderless = is_orderless | (distance == 0);
      // Two columns of a matrix are less than one stride apart.
      if (a.rank() == 1) is_orderless = is_orderless | (distance < Abs(trace.values.SizeValue(a.strides()[0])));
    }
    return trace.values.Item(is_orderless);
  });
}

// Emits a call of `callee`, for which `example` stands in while the call is traced. Any helper may draw or print.
Object* Emit(LibraryCall& call, Ref example, numpy::Shapes shapes) {
  call.arguments[0].dry_run_argument = std::move(example);
  call.has_effect = call.copies_read_only = true;
  return call.Emit(std::move(shapes));
}

// Undoes the packing of a result, and so fetches its arrays. `like` is an example of the result.
Object* Fetch(Trace& trace, const std::string& name, Object* result, PyObject* like) {
  if (PyTuple_Check(like)) {
    Objects items = ItemsOf(trace, result);
    for (Py_ssize_t i = 0; i < std::ssize(items); ++i)
      items[i] = Fetch(trace, name, items[i], PyTuple_GET_ITEM(like, i));
    return trace.objects.Tuple(std::move(items));
  }
  if (PyArray_IsScalar(like, Generic)) return trace.values.Item(trace.values.NumberValue(result));
  if (!PyArray_Check(like)) return result;
  const Objects numbers = ItemsOf(trace, result);
  Shape shape;
  for (Object* extent : absl::MakeSpan(numbers).subspan(1))
    shape.push_back(
        trace.values.BindSize(trace.values.NumberValue(extent), {0, kLargestSymbol}, kTypicalExtent, "size"));
  LibraryCall call(trace, name + ".fetch", trace.objects.Constant(Prelude("numba.calls.fetch")),
                   {numpy::Data("ticket")}, {{numbers[0]}});
  return Emit(call,
              Ref::Checked(PyObject_CallFunctionObjArgs(Import("functools.partial"), Prelude("numba.calls.constantly"),
                                                        like, nullptr)),
              {shape});
}

void RequireCheapCopy(Trace& trace, Object* written, const Objects& all) {
  const numpy::Operand array = numpy::ToOperand(trace, written);
  if (trace.is_in_loop && !trace.shapes().DecideOr(ElementCount(array.shape()) <= kLongestCopyInLoop, false))
    Decline("a large array that it writes to in a loop");
  const auto overlaps = [&](Object* x) {
    return trace.values.AsArray(x) != nullptr && numpy::MayShareMemory(trace, array, numpy::ToOperand(trace, x));
  };
  if (std::ranges::count_if(all, overlaps) > 1) Decline("an array that it writes to and that overlaps another");
}

// The first argument is a `Call` of `_prelude/numba/calls.py`.
Object* CallInRegion(Trace& trace, const Arguments& arguments) {
  const auto field = [&](const char* name) { return GetAttribute(Fix(trace, arguments[0]), name); };
  const Arguments given = arguments.WithoutFirst();
  std::string name = ToUtf8(field("name").get());
  return numpy::RunModel(absl::StrCat("Numba's `", name, "`"), [&] {
    const bool is_elementwise = field("is_elementwise").get() == Py_True;
    const Ref written = field("written");
    std::vector<Parameter> parameters;
    numpy::Operands operands;
    for (Py_ssize_t i = 0; i < std::ssize(given); ++i) {
      const bool is_written = i < PyTuple_GET_SIZE(written.get()) && PyTuple_GET_ITEM(written.get(), i) == Py_True;
      if (is_written) RequireCheapCopy(trace, given[i], given.positional);
      if (is_elementwise) operands.push_back(numpy::ToOperand(trace, given[i]));
      parameters.push_back(is_written ? numpy::Updated("") : numpy::Nested(""));
    }
    std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    LibraryCall call(trace, name, trace.objects.Constant(field("run")), parameters, given);
    const Ref example = Ref::Checked(PyObject_CallNoArgs(field("stand_in").get()));
    if (is_elementwise) return Emit(call, example, {numpy::CommonShape(trace, operands)});
    return Fetch(trace, name, Emit(call, example, {}), field("result").get());
  });
}

}  // namespace

void AddModels(ModelTable& table) {
  Ref::Checked(PyImport_ImportModule("suture._prelude.numba"));
  table.Add(Prelude("numba.helpers.CALL_OF_DISPATCHER"), CallOfHelper(FirstCompilation, "overloads"));
  table.Add(Prelude("numba.helpers.CALL_OF_VECTORIZED"), CallOfHelper(CountOfLoops, "ntypes"));
  table.Add(Prelude("numba.steps.perform"), Perform);
  table.Add(Prelude("numba.steps.wrapping"), WithArity(3, Wrapping));
  table.Add(Prelude("numba.steps.is_orderless"), WithArity(2, IsOrderless));
  table.Add(Prelude("numba.calls.call"), CallInRegion);
}

}  // namespace suture::numba
