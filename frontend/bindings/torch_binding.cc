#include "frontend/bindings/torch_binding.h"

#include "frontend/bindings/conversions.h"
#include "frontend/dispatch/autograd.h"
#include "frontend/dispatch/python_classes.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/ops/torch/autocast.h"
#include "frontend/ops/torch/recorded_call.h"
#include "frontend/ops/torch/requests.h"
#include "frontend/python/autocast_cache.h"
#include "frontend/python/device_guards.h"
#include "frontend/python/torch_api.h"
#include "ir/symbolic/guard_log.h"

namespace suture {
namespace {

using torch::ProbeCall;

// Runs a request in the probe call that this thread is in.
template <typename Request, typename... Arguments>
auto Serve(Request request, const Arguments&... arguments) {
  using Result = std::invoke_result_t<Request, ProbeCall&, const Arguments&...>;
  if constexpr (std::is_void_v<Result>) {
    ProbeCall::Serve([&](ProbeCall& call) { request(call, arguments...); });
  } else {
    Result result{};
    ProbeCall::Serve([&](ProbeCall& call) { result = request(call, arguments...); });
    if constexpr (std::is_same_v<Result, Ref>) {
      return ToPython(std::move(result));
    } else {
      return result;
    }
  }
}

// Binds the requests of `_torch/recording/`.
void BindRecording(py::module_ tracer) {
  using py::handle;
  using torch::RecordedCall;
  using Registers = std::vector<Register>;
  py::class_<Handles::Conduct>(tracer, "Conduct")
      .def(py::init())
      .def_readwrite("has_effect", &Handles::Conduct::has_effect)
      .def_readwrite("writes_memory_of", &Handles::Conduct::writes_memory_of)
      .def_readwrite("reads_host", &Handles::Conduct::reads_host)
      .def_readwrite("changes_host", &Handles::Conduct::changes_host)
      .def_readwrite("switches_stream", &Handles::Conduct::switches_stream)
      .def_readwrite("waits", &Handles::Conduct::waits)
      .def_readwrite("may_reject_data", &Handles::Conduct::may_reject_data)
      .def_readwrite("needs_exit", &Handles::Conduct::needs_exit);
  tracer
      .def("use_handles",
           [](const std::string& what) { Serve([&](ProbeCall& call) { torch::UseHandles(call.trace, what); }); })
      .def("changed_modes", [] { return Serve(torch::ChangedModes); })
      .def("is_forked", [] { return Serve([](ProbeCall& call) { return call.trace.is_forked; }); })
      .def("graph_size", [] { return Serve([](ProbeCall& call) { return call.trace.builder().graph().size(); }); })
      .def("stack", [] { return Serve([](ProbeCall& call) { return StackOf<TracedFrame>(call.trace.frames); }); })
      .def("caller", [] { return Serve([](ProbeCall& call) { return RecordedCall::From(call).Caller(); }); })
      .def("user_line",
           [] { return Serve([](ProbeCall& call) { return ToText(call.trace.shapes().log().locate()); }); })
      .def("warn",
           [](const py::str& text) {
             Serve([&](ProbeCall& call) { call.trace.handles.plan().warnings.insert(ToUtf8(text.ptr())); });
           })
      .def("new_register", [] { return Serve([](ProbeCall& call) { return call.trace.recorder().NewRegister(); }); })
      .def("text_of",
           [](handle symbol) {
             return Serve([&](ProbeCall& call) { return RecordedCall::From(call).TextOf(symbol.ptr()); });
           })
      .def("add_operator",
           [](const std::string& name, handle step, const Registers& operands, const Registers& results,
              const py::list& number_kinds, int group, const Handles::Conduct& conduct) {
             const HandleCall made{
                 .code = Ref::Borrow(step.ptr()), .operands = operands, .results = results, .group = group};
             return Serve([&](ProbeCall& call) {
               return RecordedCall::From(call).AddOperator(name, made, number_kinds.ptr(), conduct);
             });
           })
      .def("new_handle", [](const py::type& type, Register reg, handle traits, const py::list& shape,
                            const py::list& strides, handle memory, bool has_known_identity) {
        return Serve([&](ProbeCall& call) {
          Handle made{.reg = reg,
                      .traits = traits.is_none() ? Ref() : Ref::Borrow(traits.ptr()),
                      .memory = Ref::Borrow(memory.ptr()),
                      .has_known_identity = has_known_identity};
          for (handle extent : shape) made.shape.push_back(call.SizeOf(extent.ptr()));
          for (handle stride : strides) made.strides.push_back(call.SizeOf(stride.ptr()));
          return RecordedCall::From(call).NewHandle(AsType(type.ptr()), std::move(made));
        });
      });
}

void BindTracer(py::module_& module) {
  using py::handle;
  using torch::Question;
  py::enum_<Question>(module, "Question")
      .value("HAS_HINT", Question::kHasHint)
      .value("TYPICAL", Question::kTypical)
      .value("EXACTLY", Question::kExactly)
      .value("OR_FALSE", Question::kOrFalse)
      .value("OR_TRUE", Question::kOrTrue)
      .value("EXPECT", Question::kExpect)
      .value("STATICALLY", Question::kStatically);
  module.def_submodule("tracer")
      .def("native_operators", torch::NativeOperators)
      .def("lower", [](const std::string& name,
                       const py::dict& arguments) { return Serve(torch::Lower, name, arguments.ptr()); })
      .def(
          "call_library",
          [](const std::string& name, handle invocation, const py::list& operands, const py::list& layouts,
             bool draws) {
            return Serve(torch::CallLibrary, name, invocation.ptr(), operands.ptr(), layouts.ptr(), draws);
          },
          py::arg(), py::arg(), py::arg(), py::arg(), py::kw_only(), py::arg("draws").noconvert())
      .def(
          "write",
          [](handle target, handle result, const py::list& sources, bool counts_version) {
            Serve(torch::WriteResult, target.ptr(), result.ptr(), sources.ptr(), counts_version);
          },
          py::arg(), py::arg(), py::arg(), py::kw_only(), py::arg("counts_version").noconvert())
      .def("item", [](handle probe) { return Serve(torch::ItemOf, probe.ptr()); })
      .def("check", [](handle probe) { Serve(torch::CheckTrue, probe.ptr()); })
      .def("renew", [](handle probe) { return Serve(torch::Renew, probe.ptr()); })
      .def("has_had_effects", [] { return Serve(torch::HasHadEffects); })
      .def("is_tracked", [](handle value) { return Serve(torch::IsTracked, value.ptr()); })
      .def("mode", [](handle mode) { return Serve(torch::ModeValue, mode.ptr()); })
      .def("cached_cast",
           [](handle probe, handle casting) { return Serve(torch::FindCachedCast, probe.ptr(), casting.ptr()); })
      .def("decide", [](Question question, handle node) { return Serve(torch::DecideSymbol, question, node.ptr()); })
      .def("compute", [](const std::string& name, const py::args& nodes) {
        return Serve(torch::ComputeWithSymbols, name, ItemsOf(nodes.ptr()));
      });
}

// A backward graph is compiled when it is first needed, so a failure of the compiler can come up here.
py::object OrRaise(absl::FunctionRef<Ref()> work) {
  try {
    return ToPython(work());
  } catch (const PythonError&) {
    throw;
  } catch (const std::exception& failure) {
    RaiseError("CompileError", failure.what());
  }
}

void BindAutograd(py::module_& module) {
  using Symbols = std::vector<int64_t>;
  py::class_<Autograd, std::shared_ptr<Autograd>>(module, "Autograd")
      .def("run",
           [](Autograd& self, const Symbols& symbols, int piece, const py::args& operands) {
             return OrRaise([&] { return self.Run(symbols, piece, ItemsOf(operands.ptr())); });
           })
      .def(
          "replay",
          [](Autograd& self, const Symbols& symbols, int piece, const py::tuple& gradients, const py::str& cause,
             bool is_differentiable) {
            return OrRaise([&] {
              return self.Replay(symbols, piece, ItemsOf(gradients.ptr()), ToUtf8(cause.ptr()), is_differentiable);
            });
          },
          py::arg(), py::arg(), py::arg(), py::arg(), py::kw_only(), py::arg("is_differentiable"))
      .def("repeat",
           [](Autograd& self, const Symbols& symbols, const py::args& inputs) {
             return OrRaise([&] { return self.Repeat(symbols, ItemsOf(inputs.ptr())); });
           })
      .def("replay_forward",
           [](const Autograd& self, const Symbols& symbols) {
             return OrRaise([&] { return self.ReplayForward(symbols); });
           })
      .def("repeat_call", [](const Autograd& self, NodeId node, const py::args& operands) {
        return OrRaise([&] { return self.RepeatCall(node, ItemsOf(operands.ptr())); });
      });
  python_classes.autograd = Instance<std::shared_ptr<Autograd>>;
}

}  // namespace

void BindTorch(py::module_& module) {
  BindTracer(module);
  BindRecording(module.attr("tracer"));
  BindAutograd(module);
  module.def("ensure_device_guard", EnsureDeviceGuard);
  module.def("cached_cast", [](const py::object& tensor, const py::object& dtype) {
    return ToPython(CachedCast(tensor.ptr(), DTypeOfTorch(dtype.ptr()).value_or(DType::kBF16)));
  });
}

}  // namespace suture
