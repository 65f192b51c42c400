// Decides when the tasks of all queues run, and how many workers that takes.
//
// It owns neither work nor threads. A task is known by its *ticket*, a number that the caller chooses and never uses
// twice. A ticket that the scheduler does not know counts as finished. After any call that may make tasks ready, the
// caller starts ClaimWorkers() more threads, each of which calls Take and Finish in turn until Take returns nullopt.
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

  // At most `most_running` tasks run at once, except for those that someone waits for. A worker that has been idle for
  // `patience` is told to exit.
  Scheduler(int most_running, std::chrono::milliseconds patience) : most_running_(most_running), patience_(patience) {}

  // Adds a task. It runs once everything that it `needs` has finished or been cancelled, and once `previous` and the
  // tasks before that in its queue are over.
  void Add(Ticket ticket, absl::Span<const Ticket> needs, Ticket previous);
  // Adds a ticket that no worker runs. It stands for something that happens elsewhere, and the caller finishes it.
  void AddEvent(Ticket ticket);
  void Finish(Ticket ticket);
  // Keeps a task from running, unless a worker has already taken it.
  void Cancel(Ticket ticket);
  // Says that a thread is about to wait for the task, so that unrelated tasks do not hold up it or its dependences.
  void Urge(Ticket ticket);

  int ClaimWorkers();
  // Takes back claimed workers whose threads could not be started.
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
