// A GuardProgram is straight-line code on real Python objects: reads of outside state, pure computations, and guards on
// their results.
//
// A region's `guards` decide whether it applies to a call, and have no effect that the user's code could see. Its
// `exit` steps run on the same registers, and build the objects that are live when the region ends. A program holds the
// user's objects weakly.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "frontend/guards/register.h"
#include "frontend/python/ref.h"
#include "frontend/python/strided.h"
#include "ir/graph/dtype.h"
#include "ir/symbolic/condition.h"
#include "ir/symbolic/layout.h"

namespace suture {

// Describes an ndarray or tensor that a guard expects or an exit makes.
struct ArrayPattern {
  DType dtype;
  Shape shape;
  Affine address;
  bool writeable = true;
  ArrayKind array_kind = ArrayKind::kNdarray;
  PyTypeObject* type = nullptr;  // Only a guard uses this.
  PyObject* maker = nullptr;     // Only an exit that makes a tensor uses this: see MakeTensor.
  int pieces = 1;  // The address of an exit's view counts this many units to an element: see Array::viewed_as.

  // A binding sets a symbol from one of the array's extents or strides, before the guard compares the rest.
  struct Binding {
    int symbol;
    int axis;
    bool from_stride;
    Range range;
  };
  std::vector<Binding> bindings;
  Ref marks;  // These are the marks (see marks.h) of the array that was traced.

  // Reads an object that has the pattern's `type`.
  std::optional<Strided> Read(PyObject* object) const;
  // Returns whether the stride along `axis` is guarded although the extent is always 1.
  bool GuardsUnitStride(int axis) const { return HasMemoryFormat(array_kind, address.rank()) && shape[axis] == 1; }
};

struct ProgramStep {
  enum class Kind : uint8_t {
    kCompute,      // target = native(operands), which may be null without an error
    kSize,         // target = sizes[detail], as an int
    kView,         // target = arrays[detail], on the memory of the operand
    kBindSymbol,   // Sets symbol `detail` to the operand, an int that must be of moderate size.
    kRaises,       // native(operands) raises exactly `expected`.
    kNull,         // The operand is null if `detail` is 1, and not null if it is 0.
    kType,         // The operand's type is `expected`.
    kIdentity,     // The operand is `expected`.
    kValue,        // The operand has the type and value of `expected`.
    kSame,         // The two operands are one object.
    kDistinct,     // None of the first `detail` operands is the same object as another operand.
    kArray,        // The operand matches arrays[detail].
    kDisjoint,     // None of the first `detail` arrays shares memory with another operand.
    kOverlapping,  // This is the negation of kDisjoint.
    kCondition,    // conditions[detail] holds.

    kDropsCanWait,  // Dropping the operands late goes unnoticed: see DropsCanWait in trial_deletion.h.
    kDropIsDue,     // This is the negation of kDropsCanWait.
  };
  Kind kind;
  int detail = 0;
  Register target = kNoRegister;
  Native native = nullptr;
  absl::InlinedVector<Register, 3> operands;
  PyObject* expected = nullptr;
  Ref keep_alive;  // This is `expected` itself, a weak reference to it, or null if its address is enough.
};

class Registers;

struct GuardProgram {
  int root_count = 0;  // The first registers are the *roots*: the slots of the frames that a region starts in.
  int register_count = 0;
  int symbol_count = 0;
  std::vector<Ref> constants;
  std::vector<ArrayPattern> arrays;
  std::vector<SymInt> sizes;
  std::vector<Condition> conditions;
  std::vector<ProgramStep> guards;
  std::vector<ProgramStep> before_autograd;
  std::vector<ProgramStep> exit;

  // The names are only for reports.
  std::vector<std::string> register_names;
  std::vector<std::string> symbol_names;

  // Clears the error of a guard that has failed. Throws PythonError if the error came from a signal handler instead.
  static void ClearError(const ProgramStep& guard, const Registers& registers);
  bool RunStep(const ProgramStep& step, Registers& registers) const;
  // Returns the first of `steps` that fails, or null. A step that raises counts as failing, and leaves its error set.
  const ProgramStep* Run(absl::Span<const ProgramStep> steps, Registers& registers) const;
};

class Registers {
 public:
  // The roots are borrowed. All other registers own their references.
  Registers(const GuardProgram& program, PyObject* const* roots);
  ~Registers();
  Registers(const Registers&) = delete;
  Registers& operator=(const Registers&) = delete;

  PyObject* operator[](Register reg) const {
    if (reg >= 0) return values_[reg];
    return reg == kNoRegister ? nullptr : program_.constants[~reg].get();
  }
  // Steals the reference to `value`.
  void Set(Register reg, PyObject* value) { values_[reg] = value; }
  absl::Span<int64_t> symbols() { return absl::MakeSpan(symbols_); }
  SymbolValues symbols() const { return symbols_; }
  // Caches the data pointer of the array that has matched `arrays[pattern]`, since asking a tensor again would be slow.
  char*& data(int pattern) { return data_[pattern]; }

 private:
  const GuardProgram& program_;
  absl::FixedArray<PyObject*, 64> values_;
  absl::FixedArray<int64_t, 8> symbols_;
  absl::FixedArray<char*, 16> data_;
};

// Returns whether the current error comes from `native`, which has just failed, rather than from a signal handler that
// ran inside it.
bool IsOwnError(Native native, absl::Span<PyObject* const> operands);

// Returns whether each of the first `changed` objects occurs only once. It may reorder `objects`.
bool AreDistinct(absl::Span<PyObject*> objects, int changed);

// Returns whether any of the first `written` arrays may alias another of `arrays`.
bool MayOverlap(absl::Span<PyObject* const> arrays, int written);

// Returns a new array, or a view of `owner` if that is given. On failure it returns null with an error set.
PyObject* MakeArray(const ArrayPattern& pattern, SymbolValues symbols, PyObject* owner = nullptr);

}  // namespace suture
