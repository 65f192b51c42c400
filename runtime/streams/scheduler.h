// Decides when the tasks of all queues run, and how many workers that takes.
//
// It owns neither work nor threads. A task is a number of the caller's choosing, which is never used twice; one that
// the scheduler does not know has finished. After any call that may make tasks ready, start ClaimWorkers() more
// threads, each of which calls Take and Finish in turn until Take gives nothing.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/types/span.h"

namespace suture {

class Scheduler {
 public:
  using Ticket = int64_t;
  static constexpr Ticket kNone = -1;

  // Only tasks that someone waits for run beyond `most_running`. A worker that is idle for `patience` is let go.
  Scheduler(int most_running, std::chrono::milliseconds patience) : most_running_(most_running), patience_(patience) {}

  // It runs once all that it `needs` has finished or been cancelled, and `previous` and all before that are over.
  void Add(Ticket ticket, absl::Span<const Ticket> needs, Ticket previous);
  // Something that happens elsewhere, and then is finished by the caller.
  void AddEvent(Ticket ticket);
  void Finish(Ticket ticket);
  // No worker will take it, unless one has already.
  void Cancel(Ticket ticket);
  // Says that a thread is about to wait for it, so that it is not held up by unrelated tasks.
  void Urge(Ticket ticket);

  int ClaimWorkers();
  // For claimed workers that could not be started.
  void ForgetWorkers(int count);
  std::optional<Ticket> Take();

 private:
  enum class State : uint8_t { kWaiting, kReady, kRunning, kCancelled, kEvent };
  struct QueuedTask {
    State state = State::kWaiting;
    bool is_urgent = false;
    int needs_left = 0;
    Ticket previous = kNone;
    Ticket next = kNone;
    std::vector<Ticket> needs;
    std::vector<Ticket> needed_by;
  };

  QueuedTask* Find(Ticket ticket);
  void ReadyIfFree(Ticket ticket);
  void ReleaseDependents(QueuedTask& task);
  void Remove(Ticket ticket);
  int Runnable() const;
  Ticket PopReady(std::deque<Ticket>& tickets);

  const int most_running_;
  const std::chrono::milliseconds patience_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  absl::node_hash_map<Ticket, QueuedTask> tasks_;
  // These may also hold tasks that are no longer ready, which the counts leave out.
  std::deque<Ticket> ready_;
  std::deque<Ticket> urgent_;
  int ready_count_ = 0;
  int urgent_count_ = 0;
  int running_ = 0;
  int workers_ = 0;
};

}  // namespace suture
