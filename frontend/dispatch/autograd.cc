#include "frontend/dispatch/autograd.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "frontend/dispatch/errors.h"
#include "frontend/dispatch/machine_code.h"
#include "frontend/dispatch/python_classes.h"
#include "frontend/dispatch/python_host.h"
#include "frontend/ops/library_function.h"
#include "frontend/python/containers.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/torch_api.h"
#include "ir/graph/control_flow.h"
#include "ir/graph/evaluator.h"
#include "ir/graph/printer.h"
#include "passes/schedule/describe.h"
#include "runtime/scratch.h"

namespace suture {
namespace {

constexpr size_t kMostCompiled = 256;  // Each combination of defined gradients has its own backward graph.

Ref Ints(absl::Span<const int> values) { return TupleOf(values, ToInt); }
Ref Sizes(const Shape& sizes, SymbolValues symbols) { return TupleOf(EvaluateAll(sizes, symbols), ToInt); }

Seed SeedOf(PyObject* gradient) {
  if (gradient == Py_None) return Seed::kNone;
  const std::optional<Strided> tensor = ReadTensor(gradient);
  if (!tensor || tensor->is_empty()) return Seed::kDense;
  bool repeats = false;
  for (int axis = 0; axis < tensor->rank(); ++axis) {
    if (tensor->shape[axis] > 1 && tensor->raw_strides[axis] != 0) return Seed::kDense;
    repeats |= tensor->shape[axis] > 1;
  }
  return repeats ? Seed::kUniform : Seed::kDense;
}

bool Fits(PyObject* object, const Node& input, SymbolValues symbols) {
  const std::optional<Strided> tensor = ReadTensor(object);
  if (!tensor || tensor->dtype != input.dtype) return false;
  if (input.rank() == 0) return !tensor->is_empty();
  if (!std::ranges::equal(tensor->shape, EvaluateAll(input.shape, symbols))) return false;
  return tensor->is_empty() || std::ranges::all_of(AllAxes(input.rank()), [&](int axis) {
           return tensor->shape[axis] == 1 ||
                  tensor->raw_strides[axis] == input.index[0].strides[axis].Evaluate(symbols);
         });
}

// Returns the tensor in the input's layout, which a hook may have changed, or null if a copy does not fit either.
Ref Conformed(PyObject* tensor, const Node& input, SymbolValues symbols) {
  if (Fits(tensor, input, symbols)) return Ref::Borrow(tensor);
  Ref copy = Ref::Checked(
      PyObject_CallFunctionObjArgs(TorchSupport("autograd.conform"), tensor, Sizes(input.shape, symbols).get(),
                                   Sizes(input.index[0].strides, symbols).get(), TorchDType(input.dtype), nullptr));
  return Fits(copy.get(), input, symbols) ? copy : Ref();
}

// Describes a node as a `Step` of `_torch/replay.py`.
Ref Describe(const Graph& graph, const Node& node, SymbolValues symbols) {
  Affine address = node.index.empty() ? Affine() : node.index[0];
  if (node.op == Op::kView) address = Compose({RowMajorStrides(graph[node.args[0]].shape), 0}, node.index, node.rank());
  const Ref constant = Ref::Checked(IsFloat(node.dtype) ? PyFloat_FromDouble(node.constant.as_float())
                                                        : PyLong_FromLongLong(node.constant.as_int()));
  return Ref::Checked(Py_BuildValue(
      "(NNONNLNO)", ToText(std::string(Info(node.op).name)).release(), Ints(node.args).release(),
      TorchDType(node.dtype), Sizes(node.shape, symbols).release(), Sizes(address.strides, symbols).release(),
      static_cast<long long>(address.offset.Evaluate(symbols)), Ints(node.axes).release(), constant.get()));
}

// Returns a tuple of the steps, the input steps, the operand of each input, and the step of each gradient or -1.
Ref Describe(const Backward& replay, SymbolValues symbols) {
  const Graph& graph = replay.graph;
  const Ref steps = TupleOf(graph.nodes, [&](const Node& node) { return Describe(graph, node, symbols); });
  const Ref outputs =
      TupleOf(replay.outputs, [&](int output) { return ToInt(output < 0 ? -1 : graph.outputs[output]); });
  return Ref::Checked(
      PyTuple_Pack(4, steps.get(), Ints(graph.inputs).get(), Ints(replay.operands).get(), outputs.get()));
}

// Returns None if the graph has an operation that a replay lacks.
Ref DescribeForward(const Graph& graph, SymbolValues symbols) {
  if (std::ranges::count(graph.nodes, Op::kCbrt, &Node::op) != 0) return Ref::Borrow(Py_None);
  Backward replay{graph, std::vector<int>(graph.inputs.size()), std::vector<int>(graph.outputs.size())};
  std::iota(replay.operands.begin(), replay.operands.end(), 0);
  std::iota(replay.outputs.begin(), replay.outputs.end(), 0);
  return Describe(replay, symbols);
}

// `tensors` has the arguments of the node, and then the storages of its results.
Ref RepeatLibraryCall(const Graph& graph, NodeId id, absl::Span<PyObject* const> tensors) {
  const Callee& callee = graph.callees.at(graph.nodes.at(id).number);
  std::vector<ArrayRef> operands;
  for (PyObject* tensor : tensors.first(callee.argument_count + callee.result_count)) {
    const Strided layout = ReadTensor(tensor).value();
    operands.push_back({graph[graph[id].args[operands.size()]].dtype,
                        DataOf(tensor),
                        {layout.shape.begin(), layout.shape.end()},
                        {layout.raw_strides, layout.raw_strides + layout.rank()}});
  }
  // A random draw requires registers, though one from the default generator reads none.
  const GuardProgram no_guards;
  Registers registers(no_guards, nullptr);
  Ref counted;
  return Ref::Borrow(RunLibraryCall(callee, operands, &registers, counted) ? Py_True : Py_False);
}

std::vector<int> WrittenInputs(const Graph& graph) {
  absl::flat_hash_set<NodeId> written;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kStore) written.insert(node.args[0]);
  }
  std::vector<int> positions;
  for (int i = 0; i < std::ssize(graph.inputs); ++i) {
    if (written.contains(graph.inputs[i])) positions.push_back(i);
  }
  return positions;
}

// Returns whether a second run on the same inputs, from the same state of the default generator, saves the same values.
// They must not depend on an input that the first run has overwritten.
bool IsRepeatable(const Differentiation& gradients) {
  const Graph& graph = gradients.forward();
  const auto uses_objects = [](const Callee& callee) { return !FunctionOf(callee).outside.empty(); };
  if (graph.inputs_may_alias || !BoundSymbols(graph.nodes).empty() ||
      std::ranges::any_of(graph.callees, uses_objects) || std::ranges::any_of(graph.nodes, IsControl, &Node::op))
    return false;
  std::vector<bool> may_differ(graph.size());
  for (int position : WrittenInputs(graph)) may_differ[graph.inputs[position]] = true;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (std::ranges::none_of(node.args, [&](NodeId arg) { return may_differ[arg]; })) continue;
    if (node.op == Op::kCall || node.op == Op::kCheck) return false;
    may_differ[node.op == Op::kStore ? node.args[0] : id] = true;
  }
  const auto differs = [&](int port) {
    const int output = port - static_cast<int>(graph.inputs.size());
    return output >= 0 && may_differ[graph.outputs[output]];
  };
  return std::ranges::none_of(gradients.held(), differs) &&
         std::ranges::none_of(gradients.pieces(),
                              [&](const auto& piece) { return std::ranges::any_of(piece.saved, differs); });
}

// `addresses` has the addresses of the inputs. Returns the outputs as new tensors.
std::vector<Ref> RunGraph(const Graph& graph, const Executable* executable, std::vector<void*> addresses,
                          absl::Span<int64_t> symbols, PythonHost& host) {
  std::vector<Ref> outputs;
  for (NodeId id : graph.outputs) {
    const ArrayPattern pattern{.dtype = graph[id].dtype,
                               .shape = graph[id].shape,
                               .address = {graph.OutputStrides(id), 0},
                               .maker = Import("torch.empty_strided")};
    addresses.push_back(DataOf(outputs.emplace_back(Ref::Checked(MakeArray(pattern, symbols))).get()));
  }
  host.ReleaseGil();
  const BorrowingScratch borrowing;
  const RunStatus status =
      executable != nullptr ? executable->Run(addresses, symbols, host) : Evaluate(graph, addresses, symbols, host);
  host.Finish();
  if (Ref error = host.TakeError()) {
    RestoreException(std::move(error));
    throw PythonError();
  }
  if (status == RunStatus::kOutOfMemory) Ref::Checked(PyErr_NoMemory());
  if (status == RunStatus::kOutOfBounds) RaiseError("CompileError", "a backward pass has reached outside an array");
  if (status != RunStatus::kDone)
    RaiseError("CompileError", "the inputs of a region have changed since its forward pass");
  return outputs;
}

}  // namespace

Ref Autograd::Plan(const TracedRegion& region, const Settings& settings, std::shared_ptr<RegionRecord> record,
                   OnReplay on_replay) {
  const Differentiation& gradients = *region.gradients;
  const Graph& forward = gradients.forward();
  record->autograd_nodes = static_cast<int>(gradients.pieces().size());
  for (NodeId id : absl::MakeConstSpan(forward.outputs).subspan(gradients.visible_output_count()))
    record->saved_bytes += ElementCount(forward[id].shape).Evaluate(forward.symbol_hints) * ByteSize(forward[id].dtype);

  std::shared_ptr<Autograd> autograd(new Autograd);
  autograd->gradients_ = region.gradients;
  for (const TracedRegion::Input& input : region.inputs) autograd->is_number_.push_back(input.number.has_value());
  autograd->code_ = {.tile = settings.code.tile, .autotunes = settings.code.autotunes};
  autograd->is_native_ = settings.backend == Settings::Backend::kLlvm;
  autograd->record_ = std::move(record);
  autograd->on_replay_ = std::move(on_replay);
  const Ref native = python_classes.autograd(autograd);
  const Ref pieces = TupleOf(gradients.pieces(), [](const Differentiation::Ports& ports) {
    return Ref::Checked(PyTuple_Pack(4, Ints(ports.results).get(), Ints(ports.sources).get(), Ints(ports.saved).get(),
                                     Ints(ports.links).get()));
  });
  return Ref::Checked(PyObject_CallFunction(TorchSupport("autograd.Plan"), "OOOOO", native.get(), pieces.get(),
                                            Ints(gradients.held()).get(), Ints(WrittenInputs(forward)).get(),
                                            IsRepeatable(gradients) ? Py_True : Py_False));
}

void Autograd::Attach(PyObject* plan, const TracedRegion& region, Registers& registers) {
  const SymbolValues symbols = registers.symbols();
  const Ref inputs =
      TupleOf(region.inputs, [&](const TracedRegion::Input& input) { return Ref::Borrow(registers[input.source]); });
  const Ref outputs =
      TupleOf(region.outputs, [&](const ExitArray& output) { return Ref::Borrow(registers[output.target]); });
  const Ref hidden = TupleOf(region.gradients->hidden(), [&](const Node* like) {
    return Ref::Checked(PyTuple_Pack(2, Sizes(like->shape, symbols).get(), TorchDType(like->dtype)));
  });
  const Ref routes = TupleOf(region.routes, [&](const TracedRegion::Route& route) {
    const ArrayPattern& view = region.program.arrays[route.view.detail];
    return Ref::Checked(Py_BuildValue("(iNNL)", route.port, Sizes(view.shape, symbols).release(),
                                      Sizes(view.address.strides, symbols).release(),
                                      static_cast<long long>(view.address.offset.Evaluate(symbols))));
  });
  const Ref views = Ref::Checked(PyObject_CallFunctionObjArgs(plan, inputs.get(), outputs.get(), hidden.get(),
                                                              routes.get(), TupleOf(symbols, ToInt).get(), nullptr));
  for (size_t i = 0; i < region.routes.size(); ++i)
    registers.Set(region.routes[i].view.target, Py_NewRef(ItemsOf(views.get())[i]));
}

Autograd::Seeds Autograd::SeedsOf(int piece, Operands gradients) const {
  Seeds seeds;
  for (PyObject* gradient : gradients.first(gradients_->pieces().at(piece).results.size()))
    seeds.push_back(SeedOf(gradient));
  return seeds;
}

Ref Autograd::Replay(const std::vector<int64_t>& symbols, int piece, Operands gradients, const std::string& cause,
                     bool is_differentiable) {
  Seeds seeds = SeedsOf(piece, gradients);
  on_replay_(cause);
  std::ranges::replace(seeds, Seed::kUniform, Seed::kDense);
  return Describe(is_differentiable ? gradients_->DifferentiableReplayOf(piece, seeds, symbols)
                                    : gradients_->ReplayOf(piece, seeds, symbols),
                  symbols);
}

Ref Autograd::ReplayForward(const std::vector<int64_t>& symbols) const {
  return DescribeForward(gradients_->forward(), symbols);
}

Ref Autograd::RepeatCall(NodeId node, Operands operands) const {
  return RepeatLibraryCall(gradients_->forward(), node, operands);
}

std::shared_ptr<const Autograd::Compiled> Autograd::CompiledFor(int piece, const Seeds& seeds, SymbolValues symbols) {
  if (const auto known = compiled_.find(std::pair(piece, seeds)); known != compiled_.end()) {
    const auto found =
        std::ranges::find_if(known->second, [&](const auto& each) { return each->backward.Serves(symbols); });
    if (found != known->second.end()) return *found;
  }
  const auto name = [&] { return "backward of " + ToString(record_->location); };
  const TimelineSpan span("compilation", name);
  const double start = Seconds();
  Compiled compiled{gradients_->BackwardOf(piece, seeds, symbols)};
  Log(Topic::kGraph, [&] { return absl::StrCat(name(), ": ", ToString(compiled.backward.graph)); });
  if (is_native_) {
    compiled.executable = CompileToMachineCode(compiled.backward.graph, code_);
    record_->backward_kernels += CountKernels(compiled.executable->schedule());
  }
  record_->compile_seconds += Seconds() - start;
  if (compiled_.size() >= kMostCompiled + gradients_->pieces().size()) compiled_.clear();
  return compiled_[{piece, seeds}].emplace_back(std::make_shared<const Compiled>(std::move(compiled)));
}

// Returns None if an operand is not a plain tensor.
Ref Autograd::Run(std::vector<int64_t> symbols, int piece, Operands operands) {
  const Seeds seeds = SeedsOf(piece, operands);
  const std::shared_ptr<const Compiled> compiled = CompiledFor(piece, seeds, symbols);
  const Graph& graph = compiled->backward.graph;
  symbols.resize(graph.symbol_hints.size());
  std::vector<Ref> arrays;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (!arrays.emplace_back(Conformed(operands.at(compiled->backward.operands[i]), graph[graph.inputs[i]], symbols)))
      return Ref::Borrow(Py_None);
  }
  std::vector<void*> addresses;
  for (const Ref& array : arrays) addresses.push_back(DataOf(array.get()));

  const auto name = [&] { return "backward of " + ToString(record_->location); };
  const TimelineSpan span("region", name);
  PythonHost host(graph, nullptr);
  const std::vector<Ref> outputs =
      RunGraph(graph, compiled->executable.get(), std::move(addresses), absl::MakeSpan(symbols), host);
  ++record_->backward_runs;
  return TupleOf(compiled->backward.outputs,
                 [&](int output) { return output < 0 ? Ref::Borrow(Py_None) : outputs[output]; });
}

Ref Autograd::Repeat(std::vector<int64_t> symbols, absl::Span<PyObject* const> inputs) {
  const Graph& graph = gradients_->forward();
  if (is_native_ && forward_ == nullptr) forward_ = CompileToMachineCode(graph, code_);
  const std::shared_ptr<const Executable> executable = forward_;
  std::vector<ElementBytes> numbers(graph.inputs.size());
  std::vector<Ref> tensors;
  std::vector<void*> addresses;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Node& input = graph[graph.inputs[i]];
    if (is_number_[i]) {
      ToScalar(inputs.at(i), input.dtype).Store(input.dtype, addresses.emplace_back(&numbers[i]));
    } else if (tensors.emplace_back(Conformed(inputs.at(i), input, symbols))) {
      addresses.push_back(DataOf(tensors.back().get()));
    } else {
      RaiseError("CompileError", "the inputs of a region have changed since its forward pass");
    }
  }
  // A random draw requires registers, though one from the default generator reads none.
  const GuardProgram no_guards;
  Registers registers(no_guards, nullptr);
  PythonHost host(graph, &registers);
  return TupleOf(RunGraph(graph, executable.get(), std::move(addresses), absl::MakeSpan(symbols), host),
                 std::identity());
}

}  // namespace suture
