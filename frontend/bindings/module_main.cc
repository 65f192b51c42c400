// The extension module `suture._core`. Its types are described in python/suture/_core.pyi.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <string_view>

#include "absl/strings/str_cat.h"
#include "frontend/bindings/async_binding.h"
#include "frontend/bindings/conversions.h"
#include "frontend/bindings/graph_binding.h"
#include "frontend/bindings/journal_binding.h"
#include "frontend/bindings/shapes_binding.h"
#include "frontend/bindings/torch_binding.h"
#include "frontend/dispatch/machine_code.h"
#include "frontend/dispatch/wrapper.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/shutdown.h"
#include "runtime/thread_pool.h"

namespace suture {
namespace {

using Pair = std::optional<std::pair<int64_t, int64_t>>;

std::optional<Block> ToBlock(const Pair& pair) {
  return pair ? std::optional(Block{pair->first, pair->second}) : std::nullopt;
}

template <typename T>
T OrCompileError(absl::StatusOr<T> result) {
  if (!result.ok()) RaiseError("CompileError", std::string(result.status().message()));
  return *std::move(result);
}

std::shared_ptr<CompiledFunction> MakeCompiledFunction(std::shared_ptr<Journal> journal, const py::str& filename,
                                                       int line, const py::str& function, const py::object& code,
                                                       bool fullgraph, std::optional<bool> dynamic,
                                                       const py::object& backend, const py::object& fx_backend,
                                                       int recompile_limit, bool back_off, bool has_fullgraph_limits,
                                                       bool allows_all_breaks, const Pair& tile, const Pair& block,
                                                       bool autotunes) {
  Settings settings{.fullgraph = fullgraph,
                    .dynamic = dynamic,
                    .code = {ToBlock(tile), ToBlock(block), autotunes},
                    .recompile_limit = recompile_limit,
                    .back_off = back_off,
                    .has_fullgraph_limits = has_fullgraph_limits,
                    .allows_all_breaks = allows_all_breaks};
  if (!fx_backend.is_none()) settings.fx_backend = Ref::Borrow(fx_backend.ptr());
  if (!py::isinstance<py::str>(backend)) {
    settings.backend = Settings::Backend::kCustom;
    settings.custom_backend = Ref::Borrow(backend.ptr());
  } else if (backend.cast<std::string>() == "reference") {
    settings.backend = Settings::Backend::kReference;
  }
  Location home{.filename = ToUtf8(filename.ptr()),
                .line = line,
                .function = ToUtf8(function.ptr()),
                .code = Ref::Borrow(code.ptr())};
  return std::make_shared<CompiledFunction>(std::move(home), std::move(settings), std::move(journal));
}

void BindDispatch(py::module_& module) {
  py::class_<CompiledFunction, std::shared_ptr<CompiledFunction>>(module, "CompiledFunction")
      .def(py::init(&MakeCompiledFunction))
      .def_property_readonly("id", &CompiledFunction::id);
  CreateWrapperTypes();
  module.attr("FunctionWrapper") = py::handle(AsObject(wrapper_type));
  module.attr("ObjectWrapper") = py::handle(AsObject(object_wrapper_type));
  module.def("wrap", [](const py::object& callee, std::shared_ptr<CompiledFunction> compiled, const py::type& kind) {
    return ToPython(Wrap(callee.ptr(), std::move(compiled), AsType(kind.ptr())));
  });
  module.def("wrap_monitored", [](const py::function& method) { return ToPython(WrapMonitored(method.ptr())); });
  module.def("new_module_proxy", [](const py::type& cls) { return ToPython(NewModuleProxy(AsType(cls.ptr()))); });
  module.def("unwrap", [](const py::object& wrapper) {
    return IsWrapperType(Py_TYPE(wrapper.ptr())) ? ToPython(Ref::Borrow(AsWrapper(wrapper.ptr())->wrapped)) : wrapper;
  });
  module.def("drop_all_code", CompiledFunction::DropAllCode);
  module.def("has_decoder", HasDecoder);
}

void BindEnvironment(py::module_& module) {
  module.attr("LOG_TOPICS") = std::vector<std::string>(std::begin(kTopicNames), std::end(kTopicNames));
  module.attr("MAX_THREADS") = kMaxThreads;
  module.def("log_topics", [](const std::vector<std::string>& names) {
    for (size_t i = 0; i < std::size(kTopicNames); ++i)
      logged_topics[i] = std::ranges::count(names, kTopicNames[i]) != 0;
  });
  module.def("get_num_threads", NumThreads);
  module.def("set_num_threads", SetNumThreads);
  module.def("num_threads_warning",
             []() -> py::object { return NumThreadsWarning() ? Text(*NumThreadsWarning()) : py::none(); });
  module.def("tiling", [](const std::string& name) -> Pair {
    const auto* dtype = std::ranges::find(kAllDTypes, name, LongName);
    if (dtype == std::end(kAllDTypes)) return std::nullopt;
    const Block tile = Tiling{OrCompileError(DefaultTarget()).vector_bytes()}.TileOf(*dtype);
    return std::pair(tile.rows, tile.columns);
  });
  module.def("trim_cache", [](int64_t bytes) {
    const DiskCache disk = DiskCache::FromEnvironment();
    const DiskCache::Usage left = disk.Trim(bytes);
    return py::make_tuple(py::bytes(disk.directory()), disk.capacity(), Text(disk.complaint()), left.entries,
                          left.bytes);
  });
  module.def("target_cpu", [] { return OrCompileError(DefaultTarget()).cpu; });
}

// Under protocols 0 and 1, pickle would instantiate the base of all pybind11 classes, which aborts the process.
void ForbidPickling(py::module_& module) {
  for (const auto& [name, value] : py::dict(module.attr("__dict__"))) {
    if (std::string_view(Py_TYPE(value.ptr())->tp_name) != "pybind11_type") continue;
    const auto raise = [](py::handle self) {
      throw py::type_error(absl::StrCat("cannot pickle '", Py_TYPE(self.ptr())->tp_name, "' object"));
    };
    value.attr("__reduce__") = py::cpp_function(raise, py::is_method(value));
  }
}

}  // namespace
}  // namespace suture

// Without a GIL nothing is compiled, so importing suture need not turn it back on.
PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) {
  pybind11::register_local_exception_translator(
      [](std::exception_ptr error) {  // NOLINT(performance-unnecessary-value-param)
        try {
          std::rethrow_exception(std::move(error));
        } catch (const suture::PythonError&) {  // The error is set already.
        }
      });
  try {
    // The interpreter uses these, and may first do so at shutdown, when nothing can be imported.
    for (const char* name : {"builtins", "collections", "sys", "types"}) suture::Import(name);
    suture::ImportNumpyApi();
    suture::WatchForExit();
    suture::BindGraph(module);
    suture::BindJournal(module);
    suture::BindTorch(module);
    suture::BindDispatch(module);
    suture::BindEnvironment(module);
    suture::BindShapes(module);
    suture::BindAsync(module);
    suture::ForbidPickling(module);
  } catch (const suture::PythonError&) {
    throw pybind11::error_already_set();
  }
}
