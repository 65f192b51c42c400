// Records what each thread has done and when, for a trace viewer.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

namespace suture {

// On the monotonic clock.
double Seconds();

struct TimelineEvent {
  std::string category;
  std::string name;
  int64_t thread;  // The kernel's id.
  std::string thread_name;
  double start;
  double end;
};

// Recordings may overlap. Safe to use from any thread.
class Timeline {
 public:
  static constexpr size_t kMostEvents = 1'000'000;  // Later ones are only counted.

  struct Recording {
    std::vector<TimelineEvent> events;
    int64_t dropped = 0;
  };

  static bool is_recording() { return recordings_.load(std::memory_order_relaxed) > 0; }
  // Gives the time to pass to Stop.
  static double Start();
  static Recording Stop(double started);
  // Of the calling thread, and ending now.
  static void Add(std::string category, std::string name, double start);
  static void NameThread(std::string name);

 private:
  static inline std::atomic<int> recordings_ = 0;
};

// An event for as long as it lives. `name` must outlive it, and is called only while recording.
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
