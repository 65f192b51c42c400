#include "frontend/bindings/async_binding.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <vector>

#include "frontend/bindings/conversions.h"
#include "frontend/dispatch/errors.h"
#include "frontend/dispatch/execution.h"
#include "frontend/dispatch/wrapper.h"
#include "frontend/python/containers.h"
#include "frontend/python/shutdown.h"
#include "frontend/python/versions.h"
#include "runtime/streams/frame_in_flight.h"
#include "runtime/streams/scheduler.h"
#include "runtime/streams/timeline.h"
#include "runtime/thread_pool.h"

namespace suture {
namespace {

constexpr std::chrono::milliseconds kSignalInterval(50);
constexpr std::chrono::milliseconds kWorkerPatience(2000);

template <typename Body>
auto Blocking(Body body) {
  decltype(body()) result{};
  WithoutGil([&] { result = body(); });
  return result;
}

void BindScheduler(py::module_& module) {
  py::class_<Scheduler>(module, "Scheduler")
      .def(py::init([](int most_running) { return std::make_unique<Scheduler>(most_running, kWorkerPatience); }))
      .def("add", [](Scheduler& self, int64_t ticket, const std::vector<int64_t>& needs,
                     int64_t previous) { self.Add(ticket, needs, previous); })
      .def("add_event", &Scheduler::AddEvent)
      .def("finish", &Scheduler::Finish)
      .def("cancel", &Scheduler::Cancel)
      .def("urge", &Scheduler::Urge)
      .def("claim_workers", &Scheduler::ClaimWorkers)
      .def("forget_workers", &Scheduler::ForgetWorkers)
      .def("take", [](Scheduler& self) { return Blocking([&] { return self.Take(); }); });
}

bool AwaitResult(StageQueue& stage_queue) {
  for (;;) {
    const StageQueue::Next next = Blocking([&] { return stage_queue.AwaitResult(kSignalInterval); });
    if (next != StageQueue::Next::kNotYet) return next == StageQueue::Next::kReady;
    if (PyErr_CheckSignals() < 0) throw PythonError();
  }
}

py::tuple Times(const StageQueue& stage_queue) {
  const StageQueue::Times times = stage_queue.times();
  py::list stages;
  for (const StageTimes& stage : times.stages)
    stages.append(py::make_tuple(stage.frames, stage.own, stage.cpu, stage.locked, stage.busy));
  return py::make_tuple(stages, times.source, times.elapsed, times.interval);
}

std::shared_ptr<CodeCache> CacheToCut(const py::object& wrapper) {
  std::shared_ptr<CodeCache> cache = CacheOf(wrapper.ptr());
  if (cache == nullptr) throw py::type_error("only a compiled callable can be cut into stages");
  return cache;
}

// Returns whether the call would be one region that changes nothing, so that it may overlap with others.
bool CanOverlap(const py::object& wrapper, const py::tuple& arguments) {
  const std::shared_ptr<CodeCache> cache = CacheToCut(wrapper);
  std::vector<PyObject*> roots = {AsWrapper(wrapper.ptr())->wrapped};
  std::ranges::copy(ItemsOf(arguments.ptr()), std::back_inserter(roots));
  const Site& site = cache->EntrySite(arguments.size(), nullptr);
  for (size_t i = IsWatchedByTool() ? 0 : site.variants.size(); i > 0; --i) {
    if (site.variants[i - 1]->is_pure() && !site.variants[i - 1]->Explain(roots.data())) return true;
  }
  return false;
}

py::object Call(FrameInFlight& in_flight, const py::object& wrapper, const py::tuple& arguments) {
  const std::shared_ptr<CodeCache> cache = CacheToCut(wrapper);
  return py::reinterpret_steal<py::object>(
      Ref::Checked(CallInPipeline(*cache, AsWrapper(wrapper.ptr())->wrapped, ItemsOf(arguments.ptr()), in_flight))
          .release());
}

void BindStageQueue(py::module_& module) {
  py::class_<StageQueue>(module, "StageQueue")
      .def(py::init<int, int>())
      .def("enter",
           [](StageQueue& self, int stage, int64_t frame) {
             return Blocking([&, thread = PyThreadState_Get()] { return self.Enter(stage, frame, thread); });
           })
      .def("leave_source", [](StageQueue& self) { self.Restart(0, true); })
      .def("leave", &StageQueue::Leave)
      .def("end_at", &StageQueue::EndAt)
      .def("await_result", AwaitResult)
      .def("consume", &StageQueue::Consume)
      .def("sample",
           [](StageQueue& self) {
             WithoutGil([&] {
               self.Sample([](const void* thread) { return HoldsGil(static_cast<const PyThreadState*>(thread)); });
             });
           })
      .def("times", Times);
  py::class_<StageBalancer>(module, "StageBalancer")
      .def(py::init<int>())
      .def("kernel_counts", &StageBalancer::kernel_counts);
  py::class_<FrameInFlight>(module, "FrameInFlight")
      .def(py::init([](StageQueue& stage_queue, StageBalancer& balancer, int64_t frame) {
             return std::make_unique<FrameInFlight>(stage_queue, balancer, frame, PyThreadState_Get());
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("call", Call)
      .def("await_earlier", [](FrameInFlight& self) { WithoutGil([&] { self.AwaitEarlier(); }); })
      .def("leave", &FrameInFlight::Leave)
      .def("enter_last", [](FrameInFlight& self) { return Blocking([&] { return self.EnterLast(); }); });
  module.def("limit_threads_of_caller", LimitThreadsOfCaller);
  module.def("unbind_caller", UnbindCaller);
  module.def("can_overlap", CanOverlap);
  module.def("available_cores", AvailableCores);
}

void BindTimeline(py::module_& module) {
  module.def("is_recording", Timeline::is_recording);
  module.def("start_recording", Timeline::Start);
  module.def("stop_recording", [](double started) {
    const Timeline::Recording recording = Timeline::Stop(started);
    py::list events;
    for (const TimelineEvent& event : recording.events)
      events.append(py::make_tuple(event.category, Text(event.name), event.thread, Text(event.thread_name), event.start,
                                   event.end));
    return py::make_tuple(events, recording.dropped);
  });
  module.def("record", [](std::string category, const py::str& name, double start) {
    Timeline::Add(std::move(category), ToUtf8(name.ptr()), start);
  });
  module.def("name_thread", [](const py::str& name) { Timeline::NameThread(ToUtf8(name.ptr())); });
}

}  // namespace

void BindAsync(py::module_& module) {
  BindScheduler(module);
  BindStageQueue(module);
  BindTimeline(module);
}

}  // namespace suture
