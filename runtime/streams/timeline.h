// Records what each thread has done and when, for a trace viewer.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

namespace suture {

// Returns the time on the monotonic clock.
double Seconds();

struct TimelineEvent {
  std::string category;
  std::string name;
  int64_t thread;  // This is the operating system's id of the thread.
  std::string thread_name;
  double start;
  double end;
};

// The timeline is safe to use from any thread, and recordings may overlap.
class Timeline {
 public:
  static constexpr size_t kMostEvents = 1'000'000;  // Any further events are only counted.

  struct Recording {
    std::vector<TimelineEvent> events;
    int64_t dropped = 0;
  };

  static bool is_recording() { return recordings_.load(std::memory_order_relaxed) > 0; }
  // Starts a recording, and returns the time to pass to Stop.
  static double Start();
  static Recording Stop(double started);
  // Records an event of the calling thread that ends now.
  static void Add(std::string category, std::string name, double start);
  static void NameThread(std::string name);

 private:
  static inline std::atomic<int> recordings_ = 0;
};

// Records its own lifetime as an event. `name` must outlive it, and is called only while recording.
class TimelineSpan {
 public:
  TimelineSpan(const char* category, absl::FunctionRef<std::string()> name)
      : category_(category), name_(name), start_(Timeline::is_recording() ? Seconds() : 0) {}
  ~TimelineSpan() {
    if (start_ != 0) Timeline::Add(category_, name_(), start_);
  }
  TimelineSpan(const TimelineSpan&) = delete;
  TimelineSpan& operator=(const TimelineSpan&) = delete;

 private:
  const char* category_;
  absl::FunctionRef<std::string()> name_;
  double start_;
};

}  // namespace suture
