// Records a GuardProgram during tracing. Every read of outside state, and every assumption, passes through here.
//
// Asking for the same step twice records it once, so a trace can be replayed on the same recorder.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "frontend/guards/guard_program.h"
#include "ir/symbolic/dimensions.h"
#include "ir/symbolic/shape_env.h"

namespace suture {

struct Code;

// A Profile is what the traces of one site remember: above all, which sizes and scalars have been seen to change. Each
// is known by its *source*, an expression such as "x.shape[0]".
class Profile {
 public:
  // If `dynamic` is nullopt, values start static and turn symbolic once they change.
  explicit Profile(std::optional<bool> dynamic) : dynamic_(dynamic) {}

  // Notes the value, and returns whether to treat it as changing. `dynamic=True` applies only to sizes and ints.
  bool Changes(const std::string& source, int64_t fingerprint, bool is_integer = true);
  // Treats the value as changing from the start.
  void ExpectChanges(const std::string& source) { seen_[source].reset(); }

  // Maps the source of a size to the source of an earlier size that the code has required to be equal.
  absl::flat_hash_map<std::string, std::string>& equal_sizes() { return equal_sizes_; }

  // These are the locals that a trace has found dead at a join, keyed by their code and index.
  struct DeadLocal {
    bool is_kept = false;
    bool has_held_array = false;
  };
  using DeadLocals = absl::flat_hash_map<std::pair<const Code*, size_t>, DeadLocal>;
  DeadLocals& dead_locals() { return dead_locals_; }

  // This is the most entries that DeferredEffects::cached_calls has had in any one trace.
  size_t& cached_call_count() { return cached_call_count_; }

  // Keeps the code of an inlined function alive for the variants, frames and later sites that come to refer to it.
  const Code& Keep(std::shared_ptr<const Code> code) { return **codes_.insert(std::move(code)).first; }

 private:
  std::optional<bool> dynamic_;
  absl::flat_hash_map<std::string, std::optional<int64_t>> seen_;  // A value is nullopt once it has changed.
  absl::flat_hash_map<std::string, std::string> equal_sizes_;
  DeadLocals dead_locals_;
  size_t cached_call_count_ = 0;
  absl::flat_hash_set<std::shared_ptr<const Code>> codes_;
};

class GuardRecorder {
 public:
  using Operands = absl::InlinedVector<Register, 3>;

  // A root without a name takes that of the first parameter that it is passed as.
  GuardRecorder(absl::Span<PyObject* const> roots, std::vector<std::string> root_names, Profile& profile);

  PyObject* root(int index) const { return roots_[index]; }
  Profile& profile() { return profile_; }
  ShapeEnv& shapes() { return shapes_; }
  GuardProgram& program() { return program_; }
  void NameRoot(Register reg, const std::string& name);

  // Equal ints and floats share a register.
  Register Constant(PyObject* value);
  Register NewRegister(std::string name = "");
  // Returns the register of an equal step that has been recorded, if there is one.
  std::optional<Register> Find(Native native, const Operands& operands) const;
  // Records a call of `native`. `text` names the result, as in operations.def. `hint` is the result at trace time, and
  // only a step that has one can be found and shared later.
  Register Compute(Native native, const Operands& operands, std::string_view text, const Ref* hint);
  // HintOf and FindError give what a shared step first returned or raised. A replay must see the same, whatever other
  // threads have done since.
  Ref HintOf(Register reg) const { return hints_.at(reg); }
  const absl::flat_hash_map<Register, Ref>& hints() const { return hints_; }
  PyObject* FindError(Native native, const Operands& operands) const;
  Register Size(const SymInt& size);

  void GuardRaises(Native native, const Operands& operands, PyObject* type);
  void GuardNull(Register reg, bool is_null);
  // `kind` is kType, kIdentity or kValue.
  void GuardExpected(ProgramStep::Kind kind, Register reg, PyObject* expected);
  // `kind` is kSame, kDistinct, kDisjoint or kOverlapping.
  void GuardRelation(ProgramStep::Kind kind, const Operands& operands, int detail = 0);
  ArrayPattern GuardArray(Register reg, PyObject* array, bool is_handle = false);
  // Makes the length of a vector that is yet to be guarded symbolic, without waiting for it to change.
  void ExpectAnyLength(Register vector);
  int PatternOf(Register array) const { return patterns_.at(array); }
  SymInt BindSymbol(Register reg, int64_t hint);

  // A Drop is a reference to an outside object that the current trace has released.
  struct Drop {
    Register reg;
    PyObject* hint;
    int64_t step;
    int64_t array_operations;  // This many came before the drop.
    bool may_free_memory;      // The region may end here to free a large array.
    bool has_successor;        // Something other than None takes the object's place.
    bool is_in_native_loop;
  };
  std::vector<Drop>& drops() { return drops_; }

  // Adds marks (see marks.h) that hold for this trace only. They have no effect on an array that is already guarded.
  void AddMarks(Register array, Ref marks) { local_marks_[array].push_back(std::move(marks)); }
  // `locate` names the user's line that is being traced.
  void LocateGuardsWith(std::function<std::string()> locate);
  // Raises suture.ShapeError if the guards contradict a mark.
  void CheckMarks() const;
  // Each size starts with a symbol of its own, but kernels are better if equal sizes share one. Notes in the profile
  // which sizes the guards have equated, and returns whether a new recorder would now share more symbols.
  bool NoteEqualSizes();

  // Adds the shape guards still pending, and drops guards that later ones imply.
  void FinishGuards();

 private:
  using Key = std::tuple<ProgramStep::Kind, void*, Operands, int>;

  bool IsNew(ProgramStep::Kind kind, void* subject, const Operands& operands, int detail = 0);
  void Append(ProgramStep step);
  void FlushConditions();
  SymInt SizeOf(const Strided& array, Register reg, int axis, ArrayPattern& pattern);
  SymInt StrideOf(const Strided& array, int axis, const std::string& name, ArrayPattern& pattern);
  std::string Format(std::string_view text, const Operands& operands) const;

  absl::Span<PyObject* const> roots_;
  Profile& profile_;
  GuardProgram program_;
  ShapeEnv shapes_;
  size_t flushed_conditions_ = 0;
  std::vector<bool> root_is_named_;
  absl::flat_hash_map<PyObject*, Register> constants_;
  absl::flat_hash_map<std::pair<PyTypeObject*, int64_t>, Register> numbers_;
  absl::flat_hash_map<Key, Register> recorded_;
  absl::flat_hash_map<Register, Ref> hints_;
  absl::flat_hash_map<Key, PyObject*> errors_;
  absl::flat_hash_map<SymInt, Register> sizes_;
  absl::flat_hash_map<Register, int> patterns_;
  absl::flat_hash_map<Register, SymInt> symbols_;
  // This maps the source of each dynamic, backed size to its symbol.
  absl::flat_hash_map<std::string, int> size_symbols_;
  absl::flat_hash_map<Register, std::vector<Ref>> local_marks_;
  std::vector<DynamicSize> marked_sizes_;
  std::vector<Drop> drops_;
};

}  // namespace suture
