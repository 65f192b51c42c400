#include "frontend/bindings/journal_binding.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "frontend/bindings/conversions.h"
#include "frontend/dispatch/python_classes.h"
#include "frontend/reports/journal.h"

namespace suture {
namespace {

// These return getters for fields whose text may not be valid UTF-8.
template <typename Record>
auto TextField(std::string Record::* field) {
  return [field](const Record& record) { return Text(record.*field); };
}
template <typename Record>
auto TextField(std::vector<std::string> Record::* field) {
  return [field](const Record& record) {
    py::list texts;
    for (const std::string& text : record.*field) texts.append(Text(text));
    return texts;
  };
}

// This lists the ids of some compiled functions, or is nullopt for all of them.
using Owners = std::optional<std::vector<int64_t>>;

bool IsAmong(const Owner& owner, const Owners& owners) { return !owners || std::ranges::count(*owners, owner.id) != 0; }

// Python gets copies, since the records go on changing. All are copied before any Python object is made, which may run
// code that changes them.
auto CopyRecords(const Journal& journal, const Owners& owners) {
  const auto copy_events = [&]<typename Record>(const std::deque<std::shared_ptr<Record>>& records) {
    std::vector<Record> copies;
    for (const auto& record : records) {
      if (IsAmong(record->event.owner, owners)) copies.push_back(*record);
    }
    return copies;
  };
  const auto copy_remarks = [&](const std::deque<Remark>& remarks) {
    std::vector<Remark> copies;
    for (const Remark& remark : remarks) {
      if (IsAmong(remark.owner, owners)) copies.push_back(remark);
    }
    return copies;
  };
  return std::tuple(copy_events(journal.regions()), copy_events(journal.breaks()), copy_remarks(journal.recompiles()),
                    copy_remarks(journal.fallbacks()));
}

void BindRecords(py::module_& module) {
  py::class_<Location>(module, "Location")
      .def_property_readonly("filename", TextField(&Location::filename))
      .def_readonly("lineno", &Location::line)
      .def_readonly("column", &Location::column)
      .def_property_readonly("function", TextField(&Location::function))
      .def_readonly("end_lineno", &Location::end_line)
      .def_readonly("end_column", &Location::end_column)
      .def_property_readonly("code", [](const Location& at) { return at.code ? ToPython(at.code) : py::none(); });
  py::class_<CallEvent>(module, "CallEvent")
      .def_readonly("id", &CallEvent::id)
      .def_property_readonly("home", [](const CallEvent& event) { return event.owner.home; })
      .def_property_readonly(
          "arrivals", [](const CallEvent& event) { return std::map(event.arrivals.begin(), event.arrivals.end()); })
      .def_readonly("endings", &CallEvent::endings)
      .def_readonly_static("CALL", &CallEvent::kCall);
  py::class_<RegionRecord>(module, "RegionRecord")
      .def_readonly("event", &RegionRecord::event)
      .def_readonly("location", &RegionRecord::location)
      .def_property_readonly(
          "graph", [](const RegionRecord& x) { return ToPython(python_classes.graph(x.graph, x.shapes, x.code)); })
      .def_readonly("cached", &RegionRecord::cached)
      .def_property_readonly("guards", TextField(&RegionRecord::guards))
      .def_readonly("kernels", &RegionRecord::kernels)
      .def_property_readonly("library_calls", TextField(&RegionRecord::library_calls))
      .def_property_readonly("notes", TextField(&RegionRecord::notes))
      .def_property_readonly("fusion", TextField(&RegionRecord::fusion))
      .def_readonly("compile_seconds", &RegionRecord::compile_seconds)
      .def_property_readonly("run_seconds", &RegionRecord::run_seconds)
      .def_readonly("runs", &RegionRecord::runs)
      .def_readonly("side_exits", &RegionRecord::side_exits)
      .def_readonly("exited_at", &RegionRecord::exited_at)
      .def_readonly("autograd_nodes", &RegionRecord::autograd_nodes)
      .def_readonly("saved_bytes", &RegionRecord::saved_bytes)
      .def_readonly("backward_runs", &RegionRecord::backward_runs)
      .def_readonly("backward_kernels", &RegionRecord::backward_kernels);
  py::class_<Break>(module, "Cause")
      .def_property_readonly("code", &Break::code)
      .def_property_readonly("reason", TextField(&Break::reason))
      .def_readonly("stack", &Break::stack)
      .def_readonly("origin", &Break::origin);
  py::class_<BreakRecord>(module, "BreakRecord")
      .def_readonly("event", &BreakRecord::event)
      .def_readonly("cause", &BreakRecord::cause)
      .def_property_readonly("count", &BreakRecord::count);
  py::class_<Remark>(module, "Remark")
      .def_readonly("code", &Remark::code)
      .def_property_readonly("text", TextField(&Remark::text))
      .def_readonly("location", &Remark::location);
  python_classes.region_report = [](const std::shared_ptr<RegionRecord>& record) {
    const auto report = [record](const py::str& note, double compile_seconds) {
      const std::string text = ToUtf8(note.ptr());
      if (std::ranges::count(record->notes, text) == 0) record->notes.push_back(text);
      record->compile_seconds += compile_seconds;
    };
    return Ref::Steal(py::cpp_function(report).release().ptr());
  };
  python_classes.cause = [](const Break& cause) { return Instance(cause); };
  python_classes.remark = [](const Remark& remark) { return Instance(remark); };
}

}  // namespace

void BindJournal(py::module_& module) {
  BindRecords(module);
  py::class_<Journal, std::shared_ptr<Journal>>(module, "Journal")
      .def(py::init())
      .def("records", CopyRecords)
      .def("clear", [](Journal& self) { self = {}; });
  py::class_<CodeEntry>(module, "CodeEntry")
      .def_readonly("code", &CodeEntry::code)
      .def_readonly("category", &CodeEntry::category)
      .def_readonly("title", &CodeEntry::title)
      .def_readonly("message", &CodeEntry::message)
      .def_readonly("hint", &CodeEntry::hint)
      .def_readonly("example", &CodeEntry::example)
      .def_readonly("mended", &CodeEntry::mended);
  module.def("catalogue", [] { return std::vector(Catalogue().begin(), Catalogue().end()); });
}

}  // namespace suture
