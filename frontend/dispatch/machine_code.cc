#include "frontend/dispatch/machine_code.h"

#include "absl/container/flat_hash_set.h"
#include "frontend/dispatch/errors.h"

namespace suture {
namespace {

CompileOptions ToCompileOptions(const CodeOptions& options, const DiskCache& disk) {
  return {.tile = options.tile, .block = options.block, .autotunes = options.autotunes, .disk = &disk};
}

bool ShowProgress(int done, int total) {
  return PyErr_CheckSignals() == 0 &&
         Ref::Steal(PyObject_CallFunction(Import("suture._report.terminal.show_tuning"), "ii", done, total));
}

}  // namespace

std::shared_ptr<const Executable> CompileToMachineCode(const Graph& graph, const CodeOptions& options) {
  static auto* const complaints = new absl::flat_hash_set<std::string>{""};
  const DiskCache disk = DiskCache::FromEnvironment();
  if (complaints->insert(disk.complaint()).second) Warn("CacheWarning", disk.complaint());
  CompileOptions all = ToCompileOptions(options, disk);
  all.on_tuned = ShowProgress;
  if (IsLogged(Topic::kPasses)) all.log = [](const std::string& text) { Log(Topic::kPasses, [&] { return text; }); };
  auto executable = Compile(graph, ValueOrThrow(DefaultTarget()), all);
  if (PyErr_Occurred() != nullptr) throw PythonError();
  if (executable.ok()) {
    Log(Topic::kLlvm, [&] { return ListMachineCode(graph, options, Listing::kLlvmIr); });
    Log(Topic::kAssembly, [&] { return ListMachineCode(graph, options, Listing::kAssembly); });
  }
  return ValueOrThrow(std::move(executable));
}

std::string ListMachineCode(const Graph& graph, const CodeOptions& options, Listing listing) {
  const DiskCache disk = DiskCache::FromEnvironment();
  return ValueOrThrow(ListCode(graph, ValueOrThrow(DefaultTarget()), listing, ToCompileOptions(options, disk)));
}

Tiling TilingOf(const CodeOptions& options) {
  return {DefaultTarget().ok() ? DefaultTarget()->vector_bytes() : Tiling().vector_bytes, options.tile, options.block};
}

}  // namespace suture
