// Writes the steps that a region ends with: they build the new objects that are still reachable, and apply the
// changes to real ones.
#pragma once

#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "frontend/guards/program.h"
#include "frontend/tracer/trace.h"

namespace suture {

// Makes a generator that goes on in suture from a frame. The operands are `context`, the address of the Code, the
// position, the function and the slots.
struct GeneratorMaker {
  Native native;
  PyObject* context;
};

class ExitBuilder {
 public:
  struct Output {
    Register target;
    ArrayPattern pattern;
  };

  // With `resumes_generators`, even one that has not started goes on in suture rather than in CPython.
  ExitBuilder(Trace& trace, GeneratorMaker maker, bool resumes_generators)
      : trace_(trace), maker_(maker), resumes_generators_(resumes_generators) {}

  // Where the exit leaves `object`, which may be null.
  Register Build(Object* object);
  // Call after the last Build.
  void Finish();

  // The earliest object that only CPython can build, or finalize at the right time. The steps are then of no use.
  Object* obstacle() const { return obstacle_; }
  std::vector<ProgramStep>& steps() { return steps_; }
  std::vector<Output>& outputs() { return outputs_; }

 private:
  using Operands = absl::InlinedVector<Register, 3>;

  Register Emit(Native native, Operands operands);
  Operands BuildAll(const Objects& objects);
  Register Constant(int64_t value);
  Register Refuse(Object* object);
  Register Create(Object* object);
  Register CreateArray(const ArrayValue& value);
  Register CreateGenerator(Object* object, const Generator& generator);
  void Fill(Object* object, Register self);
  void FillMapping(const Mapping& mapping, Register self);

  Trace& trace_;
  GeneratorMaker maker_;
  bool resumes_generators_;
  absl::flat_hash_map<Object*, Register> built_;
  absl::flat_hash_map<const Storage*, Register> storages_;
  std::deque<Object*> unfilled_;  // Mutable objects are made empty and filled later, which allows for cycles.
  Objects iterators_;
  std::vector<ProgramStep> steps_;
  std::vector<Output> outputs_;
  Object* obstacle_ = nullptr;
  int depth_ = 0;
};

}  // namespace suture
