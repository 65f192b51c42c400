#include "runtime/streams/scheduler.h"

#include <algorithm>
#include <utility>

namespace suture {

Scheduler::QueuedTask* Scheduler::Find(Ticket ticket) {
  const auto found = tasks_.find(ticket);
  return found != tasks_.end() ? &found->second : nullptr;
}

void Scheduler::Add(Ticket ticket, absl::Span<const Ticket> needs, Ticket previous) {
  const std::lock_guard lock(mutex_);
  QueuedTask& task = tasks_[ticket];
  for (const Ticket need : needs) {
    QueuedTask* needed = Find(need);
    if (needed == nullptr || needed->state == State::kCancelled) continue;
    needed->needed_by.push_back(ticket);
    task.needs.push_back(need);
    ++task.needs_left;
  }
  if (QueuedTask* before = Find(previous)) {
    before->next = ticket;
    task.previous = previous;
  }
  ReadyIfFree(ticket);
}

void Scheduler::AddEvent(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  tasks_[ticket].state = State::kEvent;
}

void Scheduler::ReadyIfFree(Ticket ticket) {
  QueuedTask* task = Find(ticket);
  if (task == nullptr || task->state != State::kWaiting || task->needs_left > 0 || task->previous != kNone) return;
  task->state = State::kReady;
  (task->is_urgent ? urgent_ : ready_).push_back(ticket);
  ++(task->is_urgent ? urgent_count_ : ready_count_);
  has_work_.notify_one();
}

void Scheduler::ReleaseDependents(QueuedTask& task) {
  for (const Ticket ticket : std::exchange(task.needed_by, {})) {
    if (QueuedTask* dependent = Find(ticket)) --dependent->needs_left;
    ReadyIfFree(ticket);
  }
}

// A cancelled task keeps its place in its queue until its turn comes, and is then removed too.
void Scheduler::Remove(Ticket ticket) {
  for (QueuedTask* task = Find(ticket); task != nullptr;) {
    ReleaseDependents(*task);
    const Ticket next = task->next;
    tasks_.erase(std::exchange(ticket, next));
    task = Find(next);
    if (task == nullptr) return;
    task->previous = kNone;
    if (task->state != State::kCancelled) return ReadyIfFree(next);
  }
}

void Scheduler::Finish(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  if (const QueuedTask* task = Find(ticket); task != nullptr && task->state == State::kRunning) --running_;
  Remove(ticket);
}

void Scheduler::Cancel(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  QueuedTask* task = Find(ticket);
  if (task == nullptr || task->state == State::kRunning) return;
  if (task->state == State::kReady) --(task->is_urgent ? urgent_count_ : ready_count_);
  task->state = State::kCancelled;
  task->needs.clear();
  if (task->previous == kNone) {
    Remove(ticket);
  } else {
    ReleaseDependents(*task);
  }
}

void Scheduler::Urge(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  for (std::vector<Ticket> pending = {ticket}; !pending.empty();) {
    ticket = pending.back();
    pending.pop_back();
    QueuedTask* task = Find(ticket);
    if (task == nullptr || std::exchange(task->is_urgent, true)) continue;
    pending.insert(pending.end(), task->needs.begin(), task->needs.end());
    pending.push_back(task->previous);
    if (task->state != State::kReady) continue;
    urgent_.push_back(ticket);
    --ready_count_;
    ++urgent_count_;
    has_work_.notify_one();
  }
}

int Scheduler::Runnable() const {
  return urgent_count_ + std::clamp(most_running_ - running_ - urgent_count_, 0, ready_count_);
}

int Scheduler::ClaimWorkers() {
  const std::lock_guard lock(mutex_);
  const int missing = std::max(Runnable() - (workers_ - running_), 0);
  workers_ += missing;
  return missing;
}

void Scheduler::ForgetWorkers(int count) {
  const std::lock_guard lock(mutex_);
  workers_ -= count;
}

Scheduler::Ticket Scheduler::PopReady(std::deque<Ticket>& tickets) {
  for (;; tickets.pop_front()) {
    if (const QueuedTask* task = Find(tickets.front()); task != nullptr && task->state == State::kReady) break;
  }
  const Ticket ticket = tickets.front();
  tickets.pop_front();
  return ticket;
}

std::optional<Scheduler::Ticket> Scheduler::Take() {
  std::unique_lock lock(mutex_);
  if (!has_work_.wait_for(lock, patience_, [&] { return Runnable() > 0; })) {
    --workers_;
    return std::nullopt;
  }
  const Ticket ticket = PopReady(urgent_count_ > 0 ? urgent_ : ready_);
  --(urgent_count_ > 0 ? urgent_count_ : ready_count_);
  if (ready_count_ == 0) ready_.clear();
  tasks_.at(ticket).state = State::kRunning;
  ++running_;
  return ticket;
}

}  // namespace suture
