#include "runtime/streams/timeline.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <mutex>
#include <utility>

namespace suture {
namespace {

constinit std::mutex mutex;
// This is never destroyed, since threads may outlive static destructors.
Timeline::Recording& recorded = *new Timeline::Recording;
thread_local std::string thread_name;

[[maybe_unused]] const int kForkHandler =
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });

}  // namespace

double Seconds() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

double Timeline::Start() {
  const std::lock_guard lock(mutex);
  ++recordings_;
  return Seconds();
}

Timeline::Recording Timeline::Stop(double started) {
  const std::lock_guard lock(mutex);
  Recording own{.dropped = recorded.dropped};
  std::ranges::copy_if(recorded.events, std::back_inserter(own.events),
                       [&](const TimelineEvent& event) { return event.start >= started; });
  if (--recordings_ == 0) recorded = {};
  return own;
}

void Timeline::Add(std::string category, std::string name, double start) {
  const double end = Seconds();
  const std::lock_guard lock(mutex);
  if (!is_recording()) return;
  if (recorded.events.size() < kMostEvents) {
    recorded.events.push_back({std::move(category), std::move(name), gettid(), thread_name, start, end});
  } else {
    ++recorded.dropped;
  }
}

void Timeline::NameThread(std::string name) { thread_name = std::move(name); }

}  // namespace suture
