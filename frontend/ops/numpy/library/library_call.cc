#include "frontend/ops/numpy/library/library_call.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "frontend/ops/library_function.h"
#include "frontend/ops/numpy/error_state.h"
#include "frontend/ops/numpy/order.h"
#include "frontend/ops/warning_watch.h"
#include "frontend/tracer/objects/instances.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

using Role = Parameter::Role;
using Kind = LibraryArgument::Kind;

// A rule's shapes use this placeholder for the symbol that the graph will bind.
constexpr int kCountSymbol = 1 << 30;
constexpr int64_t kTypicalCount = 256;

Ref SequenceOf(bool is_tuple, const std::vector<Ref>& items) {
  Ref sequence = Ref::Checked((is_tuple ? PyTuple_New : PyList_New)(std::ssize(items)));
  PyObject** slot = PySequence_Fast_ITEMS(sequence.get());
  for (const Ref& item : items) *slot++ = Py_NewRef(item.get());
  return sequence;
}

bool IsNumberType(PyTypeObject* type) { return DTypeOfPythonType(type) || DTypeOfScalarType(type); }

class Emitter {
 public:
  explicit Emitter(LibraryCall& call) : call_(call), trace_(call.trace) {}

  Object* Emit(Shapes shapes) {
    if (MayWarn())
      function_.warning_site = AddWarningSite(trace_, {{ErrorRule::kNoPole, kAllFloatErrors}, call_.name}, true);
    function_.caller = CallLoggingFloatErrors;
    function_.has_effect = function_.needs_registers = call_.has_effect;
    function_.fails_late = call_.fails_late;
    const Ref returned = AskNumpy(PassArguments());
    if (function_.needs_registers && trace_.exits.stands_alone()) Decline("a custom backend");
    std::vector<PyObject*> leaves;
    ForEachLeaf(returned.get(), [&](PyObject* leaf) { leaves.push_back(leaf); });
    for (const Target& target : targets_) {
      if (target.role == Role::kOut && std::ranges::count(leaves, target.example) == 0) Decline("`out=`");
    }
    shapes = ShapesOf(leaves, std::move(shapes));
    CountResults(shapes);
    for (size_t i = 0; i < leaves.size(); ++i) Receive(leaves[i], shapes[i]);
    if (call_.takes_out && targets_.empty() && call_.Find("out") == nullptr) PassOut();
    TakeOffer();
    AddCall(function_, std::exchange(values_, {}), results_);
    if (call_.has_effect) trace_.exits.NoteEffect();
    trace_.CountArrayOperation();
    for (const Target& target : targets_) {
      if (target.role == Role::kCopied) return ToObject(trace_, target.result);
      Write(trace_, target.array, Read(trace_, target.result));
    }
    return Rebuild(returned.get());
  }

 private:
  struct Passed {
    LibraryArgument argument;
    Ref example;
  };
  // The library works on `result`, which is then copied to `array`. If it raises, the interpreter must find `array` as
  // it was.
  struct Target {
    Role role;
    Operand array;
    Operand result;
    PyObject* example;
  };

  // A draw whose parameters are numbers runs no ufunc. A region that might warn could not run under the filter "error",
  // since its draws cannot be undone.
  bool MayWarn() const {
    return !call_.has_effect || !call_.offer || std::ranges::any_of(call_.offer->arguments, &Value::rank);
  }

  // Returns the examples of the arguments.
  std::vector<Ref> PassArguments() {
    std::vector<Ref> examples;
    for (const LibraryCall::Argument& argument : call_.arguments) {
      Passed passed = Pass(argument.value, argument.parameter);
      const bool is_replaced = argument.parameter.role == Role::kHandle && argument.dry_run_argument;
      examples.push_back(is_replaced ? argument.dry_run_argument : passed.example);
      passed.argument.dry_run_argument = argument.dry_run_argument;
      function_.arguments.push_back(std::move(passed.argument));
      if (argument.keyword != nullptr) AddKeyword(argument.keyword);
    }
    return examples;
  }

  void AddKeyword(PyObject* name) {
    keywords_.push_back(Ref::Borrow(name));
    function_.keywords = SequenceOf(true, keywords_);
  }

  Passed Pass(Object* object, const Parameter& parameter) {
    if (parameter.role == Role::kHandle) return PassHandle(object);
    if (IsNone(trace_, object)) return PassConstant(object);
    PyTypeObject* type = TypeOf(trace_, object);
    const bool is_changed = parameter.role == Role::kUpdated || parameter.role == Role::kCopied;
    const bool is_of_outs = parameter.name == "out" && type == &PyTuple_Type;
    if ((is_changed || parameter.role == Role::kOut) && !is_of_outs) return PassTarget(object, parameter);
    if (IsTupleOrList(trace_, object)) {
      if (parameter.role == Role::kData) return Pass(ToObject(trace_, ToArray(trace_, object)), parameter);
      return PassItems(type == &PyTuple_Type, ItemsOf(trace_, object), parameter);
    }
    if (parameter.role == Role::kOption) return PassConstant(object);
    if (IsNumberType(type)) return PassNumber(object, parameter);
    return trace_.values.AsArray(object) != nullptr ? PassArray(object, parameter) : PassConstant(object);
  }

  Passed PassConstant(Object* object) {
    PyTypeObject* type = TypeOf(trace_, object);
    if (type == &PyBool_Type) object = trace_.objects.Bool(trace_.folder.IsTrue(object));
    if (!IsNumberType(type) && (type == &PyRange_Type || !trace_.folder.IsPure(object))) DeclineObject(trace_, object);
    const Ref value = Ref::Borrow(Fix(trace_, object));
    return {{.constant = value}, value};
  }

  Passed PassHandle(Object* object) {
    if (object->is_constant()) return {{.constant = object->hint}, object->hint};
    const Register reg = trace_.reads.RegisterOf(object);
    function_.needs_registers = true;
    if (!object->is_derived) function_.outside.push_back(reg);
    return {{Kind::kRegister, reg}, object->hint};
  }

  Passed PassItems(bool is_tuple, const Objects& items, const Parameter& parameter) {
    LibraryArgument sequence{is_tuple ? Kind::kTuple : Kind::kList};
    std::vector<Ref> examples;
    for (Object* item : Objects(items)) {
      Passed passed = Pass(item, parameter);
      sequence.items.push_back(std::move(passed.argument));
      examples.push_back(std::move(passed.example));
    }
    return {std::move(sequence), SequenceOf(is_tuple, examples)};
  }

  LibraryArgument PassValue(Kind kind, Value value) {
    values_.push_back(value.id());
    return {kind, static_cast<int>(values_.size()) - 1};
  }

  Passed PassNumber(Object* number, const Parameter& parameter) {
    PyTypeObject* type = TypeOf(trace_, number);
    const std::optional<SymInt> size = parameter.role == Role::kSizes ? trace_.values.AsSize(number) : std::nullopt;
    const Ref example = ExampleNumber(
        type, size ? static_cast<double>(call_.shrinking(trace_.shapes(), *size)) : parameter.filling.value);
    trace_.folder.FixUnlessChanging(number);
    int overflow = 0;
    if (type == &PyLong_Type) PyLong_AsLongLongAndOverflow(number->hint.get(), &overflow);
    if (number->is_fixed || overflow != 0) return {{.constant = Ref::Borrow(Fix(trace_, number))}, example};
    return {PassValue(DTypeOfScalarType(type) ? Kind::kScalar : Kind::kNumber, trace_.values.NumberValue(number)),
            example};
  }

  Ref ExampleOf(const Operand& array, const Parameter& parameter) {
    // The result of a function that has a subroutine does not depend on gaps.
    Ref example = ExampleArray(trace_, array.array, call_.shrinking, parameter.filling, !call_.offer);
    known_.insert({example.get(), array});
    return examples_.emplace_back(std::move(example));
  }

  Passed PassArray(Object* object, const Parameter& parameter) {
    const Operand array = ToOperand(trace_, object);
    return {PassValue(call_.copies_read_only ? Kind::kUnlockedArray : Kind::kArray, Read(trace_, array)),
            ExampleOf(array, parameter)};
  }

  Passed PassTarget(Object* object, const Parameter& parameter) {
    if (trace_.values.AsArray(object) == nullptr) DeclineObject(trace_, object);
    const Operand array = parameter.role == Role::kCopied ? ToOperand(trace_, object) : ToTarget(trace_, object);
    const Axes order = OrderLike(trace_, array.array, Order::kKeep);
    const Operand result = parameter.role == Role::kOut
                               ? Allocate(trace_, array.dtype, array.shape(), order)
                               : ArrayFromValue(trace_, Read(trace_, array), array.shape(), order);
    const Ref example = ExampleOf(array, parameter);
    targets_.push_back({parameter.role, array, result, example.get()});
    results_.push_back(result);
    return {{Kind::kResult, static_cast<int>(results_.size()) - 1}, example};
  }

  void PassOut() {
    if (std::ranges::any_of(results_, [](const Operand& result) { return result.rank() == 0; })) return;
    LibraryArgument all{Kind::kTuple};
    for (int i = 0; i < std::ssize(results_); ++i) all.items.push_back({Kind::kResult, i});
    function_.arguments.push_back(all.items.size() == 1 ? all.items[0] : all);
    AddKeyword(Intern("out"));
  }

  Ref AskNumpy(const std::vector<Ref>& examples) {
    std::vector<PyObject*> arguments;
    for (const Ref& example : examples) arguments.push_back(example.get());
    const WarningWatch watch;
    Ref returned =
        Ref::Steal(function_.caller(arguments.data(), arguments.size() - keywords_.size(), function_.keywords.get()));
    if (!returned) {
      if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw PythonError();
      PyErr_Clear();
      Reject();
    }
    if (call_.has_effect && watch.has_seen_warning()) Decline("arguments of which NumPy warns");
    return returned;
  }

  // Returns one shape for each leaf.
  static Shapes ShapesOf(const std::vector<PyObject*>& leaves, Shapes ruled) {
    std::erase(ruled, Shape());
    auto next = ruled.begin();
    Shapes shapes;
    for (PyObject* leaf : leaves) {
      const int rank = PyArray_CheckExact(leaf) ? PyArray_NDIM(AsNdarray(leaf)) : 0;
      if (rank > 0 && (next == ruled.end() || Rank(*next) != rank)) Decline("arguments of these ranks");
      shapes.push_back(rank > 0 ? *next++ : Shape());
    }
    return shapes;
  }

  // If a size depends on the data, this makes the call, and leaves a function that only fetches.
  void CountResults(Shapes& shapes) {
    const auto counted = std::ranges::find_if(
        shapes, [](const Shape& shape) { return std::ranges::count(shape, LibraryCall::Count()); });
    if (counted == shapes.end()) return;
    function_.phase = LibraryFunction::Phase::kCount;
    function_.counted = {static_cast<int>(counted - shapes.begin()),
                         static_cast<int>(std::ranges::find(*counted, LibraryCall::Count()) - counted->begin())};
    const Operand count = Allocate(trace_, DType::kI64, {}, {});
    AddCall(std::exchange(function_, {.phase = LibraryFunction::Phase::kFetch}), std::exchange(values_, {}), {count});
    const SymInt size = trace_.values.BindSize(Read(trace_, count), {0, kLargestSymbol}, kTypicalCount, "count");
    for (Shape& shape : shapes) {
      for (SymInt& extent : shape) extent = extent.Substitute(kCountSymbol, size);
    }
  }

  void Receive(PyObject* leaf, const Shape& shape) {
    PyTypeObject* type = Py_TYPE(leaf);
    const bool is_array = type == &PyArray_Type;
    function_.leaves.push_back({type});
    if (leaf == Py_None || (is_array && known_.contains(leaf))) return;
    if (is_array) {
      PyArrayObject* array = AsNdarray(leaf);
      const auto is_viewed = [&](const Ref& x) { return PyArray_BASE(AsNdarray(x.get())) == PyArray_BASE(array); };
      if (std::ranges::any_of(examples_, is_viewed)) Decline("arguments of which it returns a view");
      RequireAllocatable(trace_, shape);
      results_.push_back(Allocate(trace_, SupportedDType(PyArray_DESCR(array)), shape, OrderOf(array)));
      known_.insert({leaf, results_.back()});
      if (call_.checks_order)
        function_.leaves.back().order = PyArray_FLAGS(array) & (NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS);
    } else {
      if (!IsNumberType(type)) Decline(absl::StrCat("a result of type `", type->tp_name, "`"));
      const std::optional<DType> dtype = DTypeOfScalarType(type);
      results_.push_back(Allocate(trace_, dtype ? *dtype : *DTypeOfPythonType(type), {}, {}));
    }
    function_.leaves.back().result = static_cast<int>(results_.size()) - 1;
  }

  void TakeOffer() {
    const std::optional<SubroutineOffer>& offer = call_.offer;
    if (!offer || trace_.exits.stands_alone() || results_.size() != 1 || results_[0].dtype != offer->result ||
        results_[0].rank() > kMostSubroutineAxes)
      return;
    function_.subroutine = offer->subroutine;
    function_.loan = offer->loan;
    for (Value argument : offer->arguments) values_.push_back(argument.id());
  }

  void AddCall(const LibraryFunction& function, const std::vector<NodeId>& values, const Operands& results) {
    std::vector<Callee>& callees = trace_.builder().graph().callees;
    Node node{.op = Op::kCall, .args = {values.begin(), values.end()}, .number = static_cast<int>(callees.size())};
    callees.push_back({function.phase == LibraryFunction::Phase::kFetch ? call_.name + ".fetch" : call_.name,
                       static_cast<int>(values.size()), static_cast<int>(results.size()),
                       std::make_shared<const LibraryFunction>(function)});
    if (function.subroutine.function != nullptr)
      callees.back().subroutine_arguments = static_cast<int>(call_.offer->arguments.size());
    for (const Operand& result : results) node.args.push_back(trace_.arrays().Flush(*result.array.storage).id());
    // A signal handler's error is raised where the exit resumes. If the program may catch it, that must be here.
    const bool is_in_try =
        std::ranges::any_of(trace_.frames, [](const TracedFrame& frame) { return frame.instruction().handler >= 0; });
    trace_.exits.AddWithExit(std::move(node), is_in_try);
    for (const Operand& result : results) trace_.arrays().NoteStore(*result.array.storage);
  }

  Object* Rebuild(PyObject* returned) {
    if (PyTuple_Check(returned) || PyList_Check(returned)) {
      Objects items;
      for (PyObject* item : absl::MakeSpan(PySequence_Fast_ITEMS(returned), PySequence_Fast_GET_SIZE(returned)))
        items.push_back(Rebuild(item));
      if (PyList_Check(returned)) return trace_.objects.List(std::move(items));
      Object* tuple = trace_.objects.Tuple(std::move(items));
      if (PyTuple_CheckExact(returned)) return tuple;
      return suture::Allocate(trace_, &PyTuple_Type, {{trace_.objects.Constant(AsObject(Py_TYPE(returned))), tuple}});
    }
    const int result = function_.leaves[leaves_rebuilt_++].result;
    if (returned == Py_None) return trace_.objects.None();
    if (PyArray_CheckExact(returned)) {
      Operand& array = known_.at(returned);
      return array.object = ToObject(trace_, array);
    }
    if (DTypeOfScalarType(Py_TYPE(returned))) return ToObject(trace_, Unwrap(trace_, results_[result]));
    return trace_.values.Item(Read(trace_, results_[result]));
  }

  LibraryCall& call_;
  Trace& trace_;
  LibraryFunction function_;
  std::vector<Ref> keywords_;
  std::vector<NodeId> values_;
  Operands results_;
  std::vector<Target> targets_;
  std::vector<Ref> examples_;                      // These are the examples of the arrays.
  absl::flat_hash_map<PyObject*, Operand> known_;  // This maps each example that NumPy took or returned to its operand.
  size_t leaves_rebuilt_ = 0;
};

}  // namespace

LibraryCall::LibraryCall(Trace& trace, std::string name, Object* callee, const std::vector<Parameter>& parameters,
                         const Arguments& given)
    : trace(trace), name(std::move(name)), arguments{{Handle("callee"), callee}} {
  if (!parameters.empty()) first_parameter = parameters[0].name;
  const Parameter further = !parameters.empty() && parameters.back().name == "*" ? parameters.back() : "";
  for (size_t i = 0; i < given.size(); ++i)
    arguments.push_back({i < parameters.size() ? parameters[i] : further, given[i]});
  for (const auto& [keyword, value] : given.keywords) {
    const std::string text = ToUtf8(keyword->hint.get());
    const auto named = std::ranges::find(parameters, std::string_view(text), &Parameter::name);
    arguments.push_back({named != parameters.end() ? *named : "", value, Intern(text)});
  }
}

LibraryCall::Argument* LibraryCall::Find(std::string_view parameter) {
  const auto found = std::ranges::find(arguments, parameter, [](const Argument& each) { return each.parameter.name; });
  return found != arguments.end() ? &*found : nullptr;
}

Object* LibraryCall::operator[](std::string_view parameter) {
  const Argument* argument = Find(parameter);
  return argument != nullptr && Given(trace, argument->value) ? argument->value : nullptr;
}

Object* LibraryCall::Required(std::string_view parameter) {
  Object* value = (*this)[parameter];
  if (value == nullptr) Reject();
  return value;
}

Shape LibraryCall::ShapeOf(std::string_view parameter) {
  Object* value = Required(parameter);
  if (IsNumberType(TypeOf(trace, value))) return {};
  const Operand array = ToOperand(trace, value);
  if (Find(parameter)->parameter.role == Role::kData) Find(parameter)->value = ToObject(trace, array);
  return array.shape();
}

bool LibraryCall::Flag(std::string_view parameter, bool otherwise) {
  return Find(parameter) != nullptr ? ToFlag(trace, (*this)[parameter]) : otherwise;
}

std::string LibraryCall::Text(std::string_view parameter, const char* otherwise) {
  return ToText(trace, (*this)[parameter], otherwise);
}

void LibraryCall::Recast(const Parameter& parameter) {
  if (Argument* argument = Find(parameter.name)) argument->parameter = parameter;
}

bool LibraryCall::HasOnly(const std::vector<std::string_view>& parameters) const {
  return std::all_of(arguments.begin() + 1, arguments.end(),
                     [&](const Argument& each) { return std::ranges::count(parameters, each.parameter.name) != 0; });
}

// Outside a loop, a call whose size may vary gains too little to be reported as compiled when it might not be.
bool LibraryCall::IsSmall(const SymInt& size, int64_t most) const {
  if (!size.is_constant() && !trace.is_in_loop) return false;
  return !trace.shapes().IsBacked(size) || size.Evaluate(trace.shapes().hints()) <= most;
}

std::optional<Value> LibraryCall::Number(std::string_view parameter) {
  Object* number = (*this)[parameter];
  PyTypeObject* type = number != nullptr ? TypeOf(trace, number) : nullptr;
  if (type == nullptr || !IsNumberType(type)) return std::nullopt;
  int overflow = 0;
  if (type == &PyLong_Type) PyLong_AsLongLongAndOverflow(number->hint.get(), &overflow);
  const DType dtype = DTypeOfScalarType(type).value_or(DTypeOfPythonType(type).value_or(DType::kBool));
  if (overflow != 0 || dtype == DType::kBool || dtype == DType::kU64 || IsComplex(dtype)) return std::nullopt;
  return trace.values.NumberValue(number);
}

std::optional<Value> LibraryCall::Elements(std::string_view parameter, int rank) {
  if ((*this)[parameter] == nullptr || Rank(ShapeOf(parameter)) != rank) return std::nullopt;
  return Read(trace, ToOperand(trace, (*this)[parameter]));
}

SymInt LibraryCall::Count() { return SymInt::Symbol(kCountSymbol); }

Object* LibraryCall::Emit(Shapes shapes) { return Emitter(*this).Emit(std::move(shapes)); }

Shape Joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Shape Leading(const Shape& shape, int count) {
  if (Rank(shape) < count) Reject();
  return {shape.begin(), shape.end() - count};
}

Shape Broadcasted(LibraryCall& call, const Shape& a, const Shape& b) {
  const std::optional<Shape> both = BroadcastShapes(call.trace.shapes(), a, b);
  if (!both) Reject();
  return *both;
}

Shape Reduced(LibraryCall& call, Shape shape, const Axes& axes) {
  Axes ascending = axes;
  std::ranges::sort(ascending);
  if (!call.Flag("keepdims")) return WithoutAxes(shape, ascending);
  for (int axis : axes) shape[axis] = 1;
  return shape;
}

Shape Reduced(LibraryCall& call, const Shape& shape) {
  Object* axis = call["axis"];
  const int rank = Rank(shape);
  return Reduced(call, shape, axis != nullptr ? ToAxes(call.trace, OneOrMany(call.trace, axis), rank) : AllAxes(rank));
}

Shapes LikeFirst(LibraryCall& call) { return {call.ShapeOf(call.first_parameter)}; }

}  // namespace suture::numpy
