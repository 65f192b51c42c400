#include "frontend/reports/export.h"

#include <algorithm>

#include <deque>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "frontend/dispatch/errors.h"
#include "frontend/dispatch/variant.h"

namespace suture {
namespace {

Ref Int(int64_t value) { return Ref::Checked(PyLong_FromLongLong(value)); }
Ref Float(double value) { return Ref::Checked(PyFloat_FromDouble(value)); }

Ref Dict(std::initializer_list<std::pair<const char*, Ref>> fields) {
  Ref dict = Ref::Checked(PyDict_New());
  for (const auto& [name, value] : fields) {
    if (PyDict_SetItemString(dict.get(), name, value ? value.get() : Py_None) < 0) throw PythonError();
  }
  return dict;
}

template <typename Items, typename Convert>
Ref List(const Items& items, Convert convert) {
  Ref list = Ref::Checked(PyList_New(0));
  for (const auto& item : items) {
    if (PyList_Append(list.get(), convert(item).get()) < 0) throw PythonError();
  }
  return list;
}

Ref ExportLocation(const Location& at) {
  return Dict({{"filename", ToText(at.filename)},
               {"lineno", Int(at.line)},
               {"column", Int(at.column)},
               {"function", ToText(at.function)},
               {"end_lineno", Int(at.end_line)},
               {"end_column", Int(at.end_column)},
               {"code", at.code}});
}

Ref ExportStage(const CallEvent& stage) {
  const auto arrival = [](const std::pair<int64_t, int64_t>& from) {
    return Dict({{"source", from.first == CallEvent::kCall ? Ref() : Int(from.first)}, {"count", Int(from.second)}});
  };
  return Dict({{"id", Int(stage.id)},
               {"home", ExportLocation(stage.owner.home)},
               {"arrivals", List(stage.arrivals, arrival)},
               {"endings", Int(stage.endings)}});
}

Ref ExportRegion(const RegionRecord& region) {
  return Dict({{"stage", ExportStage(region.stage)},
               {"location", ExportLocation(region.location)},
               {"graph", graph_to_python(region.graph, region.code)},
               {"cached", Ref::Borrow(region.cached ? Py_True : Py_False)},
               {"autograd_nodes", Int(region.autograd_nodes)},
               {"saved_bytes", Int(region.saved_bytes)},
               {"backward_runs", Int(region.backward_runs)},
               {"backward_kernels", Int(region.backward_kernels)},
               {"guards", List(region.guards, ToText)},
               {"runs", Int(region.runs)},
               {"side_exits", Int(region.side_exits)},
               {"exited_at", List(region.exited_at, ExportLocation)},
               {"kernels", Int(region.kernels)},
               {"library_calls", List(region.library_calls, ToText)},
               {"fusion", List(region.fusion, ToText)},
               {"compile_seconds", Float(region.compile_seconds)},
               {"run_seconds", Float(region.run_seconds())}});
}

Ref ExportBreakRecord(const BreakRecord& record) {
  return Dict({{"stage", ExportStage(record.stage)}, {"cause", Export(record.cause, record.count())}});
}

template <typename Record>
std::vector<Record> CopyOwned(const std::deque<std::shared_ptr<Record>>& records, const Owners& owners) {
  std::vector<Record> copies;
  for (const std::shared_ptr<Record>& record : records) {
    if (!owners || std::ranges::count(*owners, record->stage.owner.id) != 0) copies.push_back(*record);
  }
  return copies;
}

std::vector<Remark> CopyOwned(const std::deque<Remark>& remarks, const Owners& owners) {
  std::vector<Remark> copies;
  for (const Remark& remark : remarks) {
    if (!owners || std::ranges::count(*owners, remark.owner.id) != 0) copies.push_back(remark);
  }
  return copies;
}

}  // namespace

Ref Export(const Break& cause, int64_t count) {
  return Dict({{"code", ToText(cause.code())},
               {"reason", ToText(cause.reason)},
               {"stack", List(cause.stack, ExportLocation)},
               {"origin", cause.origin ? ExportLocation(*cause.origin) : Ref()},
               {"count", Int(count)}});
}

Ref Export(const Remark& remark) {
  return Dict(
      {{"code", ToText(remark.code)}, {"text", ToText(remark.text)}, {"location", ExportLocation(remark.location)}});
}

Ref Export(const Journal& journal, const Owners& owners) {
  // Making Python objects may run code that changes the records, so they are copied first.
  const std::vector<RegionRecord> regions = CopyOwned(journal.regions(), owners);
  const std::vector<BreakRecord> breaks = CopyOwned(journal.breaks(), owners);
  const std::vector<Remark> recompiles = CopyOwned(journal.recompiles(), owners);
  const std::vector<Remark> fallbacks = CopyOwned(journal.fallbacks(), owners);
  const auto export_remark = [](const Remark& remark) { return Export(remark); };
  return Dict({{"regions", List(regions, ExportRegion)},
               {"breaks", List(breaks, ExportBreakRecord)},
               {"recompiles", List(recompiles, export_remark)},
               {"fallbacks", List(fallbacks, export_remark)}});
}

Ref ExportCatalogue() {
  return List(Catalogue(), [](const CodeEntry& entry) {
    return Dict({{"code", ToText(entry.code)},
                 {"category", ToText(entry.category)},
                 {"title", ToText(entry.title)},
                 {"message", ToText(entry.message)},
                 {"hint", ToText(entry.hint)},
                 {"example", ToText(entry.example)},
                 {"mended", ToText(entry.mended)}});
  });
}

}  // namespace suture
