// Emits the steps that a region ends with. They materialize the new objects that are still reachable, and apply the
// buffered writes to real ones.
#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "frontend/guards/guard_program.h"
#include "frontend/tracer/exits/view_links.h"
#include "frontend/tracer/state/trace.h"

namespace suture {

class ExitBuilder {
 public:
  // With `resumes_generators`, even a generator that has not started goes on in suture rather than in CPython. A side
  // exit is given `shared_registers`. It lists its arrays in kept(), whereas the final exit makes them graph outputs.
  ExitBuilder(Trace& trace, GeneratorMaker maker, bool resumes_generators,
              std::vector<Register>* shared_registers = nullptr)
      : trace_(trace), maker_(maker), resumes_generators_(resumes_generators), shared_registers_(shared_registers) {}

  // Returns the register in which the exit leaves `object`, which may be null.
  Register Build(Object* object);
  std::vector<Frame<Register>> BuildFrames();
  // Returns the register in which the exit gets a value of the graph, as an ndarray.
  Register Receive(Value value, int symbol = -1);
  // Emits the buffered writes and fills the new containers. It must follow the last Build.
  void Finish();

  // Returns the earliest object that only CPython can build, or finalize at the right time. If there is one, the steps
  // are unusable and the region must end before its origin.
  Object* obstacle() const { return obstacle_; }
  std::vector<ProgramStep>& steps() { return steps_; }
  // Returns the steps of the final exit that must run before its tensors are attached to autograd.
  std::vector<ProgramStep>& first_steps() { return first_steps_; }
  std::vector<ViewRoute>& routes() { return links_.routes; }
  std::vector<ExitArray>& arrays() { return arrays_; }
  std::vector<NodeId>& kept() { return kept_; }

 private:
  using Operands = absl::InlinedVector<Register, 3>;

  bool is_side_exit() const { return shared_registers_ != nullptr; }
  Register NewRegister();
  Register Receive(Storage& storage, int symbol = -1);
  void ReceiveSymbols(const Array& array);
  Register Emit(Native native, Operands operands);
  Operands BuildAll(const Objects& objects);
  Register Constant(int64_t value);
  Register NoteObstacle(Object* object);
  Register Create(Object* object);
  Register CreateOwner(Storage& storage);
  Register CreateArray(Object* object, const ArrayValue& value);
  Register CreateView(const ArrayValue& value, Register owner, PyObject* maker);
  Register CallHelper(ExitHelper job, Operands operands);
  void BumpVersion(const Storage& storage, Register owner);
  Register CreateGenerator(Object* object, const Generator& generator);
  void Fill(Object* object, Register self);
  void FillPacked(Object* object, Register self);
  void FillMapping(const Mapping& mapping, Register self);

  Trace& trace_;
  GeneratorMaker maker_;
  bool resumes_generators_;
  std::vector<Register>* shared_registers_;
  size_t registers_used_ = 0;
  absl::flat_hash_set<int> symbols_;
  absl::flat_hash_map<Object*, Register> built_;
  absl::flat_hash_map<const Storage*, Register> storages_;
  std::deque<Object*> unfilled_;  // Mutable objects are made empty and filled later, which allows for cycles.
  Objects iterators_;
  std::vector<ProgramStep> first_steps_;
  std::vector<ProgramStep> steps_;
  std::vector<TrackedView> tracked_views_;
  ViewLinks links_;
  std::vector<ExitArray> arrays_;
  std::vector<NodeId> kept_;
  Object* obstacle_ = nullptr;
  int depth_ = 0;
};

}  // namespace suture
