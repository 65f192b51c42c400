// A straight line of steps on real objects: reads of outside state, pure computations, and guards on what they give.
//
// A region has one program that decides whether it applies to a call, and another, on the same registers, that builds
// what is live at its exit. The first has no effect that the user's code could see. It holds users' objects weakly.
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

// An ndarray or tensor that a guard expects or an exit makes.
struct ArrayPattern {
  DType dtype;
  Shape shape;
  Affine address;
  bool writeable = true;
  Holder holder = Holder::kNumpy;
  PyTypeObject* type = nullptr;  // For a guard.
  PyObject* maker = nullptr;     // For an exit, of a tensor: see MakeTensor.

  // Symbols that a guard takes from the array before it compares.
  struct Binding {
    int symbol;
    int axis;
    bool from_stride;
    Range range;
  };
  std::vector<Binding> bindings;
  Ref marks;  // Of the array that it was made for.

  // Whether the extent is always 1, and the stride is guarded all the same.
  bool GuardsUnitStride(int axis) const { return HasMemoryFormat(holder, address.rank()) && shape[axis] == 1; }
};

struct ProgramStep {
  enum class Kind : uint8_t {
    kCompute,      // target = native(operands), which may be null without an error
    kSize,         // target = sizes[detail], as an int
    kView,         // target = arrays[detail], on the memory of the operand
    kBindSymbol,   // Symbol `detail` is the operand, an int of moderate size.
    kRaises,       // native(operands) raises exactly `expected`.
    kNull,         // Whether the operand is null is `detail`.
    kType,         // Its type is `expected`.
    kIdentity,     // It is `expected`.
    kValue,        // It has the type and value of `expected`.
    kSame,         // The two operands are one object.
    kDistinct,     // None of the first `detail` operands is another operand.
    kArray,        // It matches arrays[detail].
    kDisjoint,     // None of the first `detail` arrays shares memory with another operand.
    kOverlapping,  // The opposite.
    kCondition,    // conditions[detail] holds.

    kDropsCanWait,  // Nobody can tell that the operands are dropped late. The first `detail` count for their memory.
    kDropIsDue,     // The opposite.
  };
  Kind kind;
  int detail = 0;
  Register target = kNoRegister;
  Native native = nullptr;
  absl::InlinedVector<Register, 3> operands;
  PyObject* expected = nullptr;
  Ref holder;  // `expected` itself, a weak reference to it, or null if its address is enough.
};

class Registers;

struct GuardProgram {
  int root_count = 0;  // The first registers are the slots of the frames that a region starts in.
  int register_count = 0;
  int symbol_count = 0;
  std::vector<Ref> constants;
  std::vector<ArrayPattern> arrays;
  std::vector<SymInt> sizes;
  std::vector<Condition> conditions;
  std::vector<ProgramStep> guards;
  std::vector<ProgramStep> before_autograd;
  std::vector<ProgramStep> exit;

  // For reports.
  std::vector<std::string> register_names;
  std::vector<std::string> symbol_names;

  // Clears the error of a guard that has failed. Throws PythonError if that is not the guard's doing.
  static void ClearError(const ProgramStep& guard, const Registers& registers);
  bool RunStep(const ProgramStep& step, Registers& registers) const;
  // The first of `steps` that fails, or null. A step that raises fails, and leaves its error set.
  const ProgramStep* Run(absl::Span<const ProgramStep> steps, Registers& registers) const;
};

class Registers {
 public:
  // Borrows the roots.
  Registers(const GuardProgram& program, PyObject* const* roots);
  ~Registers();
  Registers(const Registers&) = delete;
  Registers& operator=(const Registers&) = delete;

  PyObject* operator[](Register reg) const {
    if (reg >= 0) return values_[reg];
    return reg == kNoRegister ? nullptr : program_.constants[~reg].get();
  }
  // Takes the reference.
  void Set(Register reg, PyObject* value) { values_[reg] = value; }
  absl::Span<int64_t> symbols() { return absl::MakeSpan(symbols_); }
  SymbolValues symbols() const { return symbols_; }
  // Of the first element of the array that has matched `arrays[pattern]`. Asking a tensor again would be slow.
  char*& data(int pattern) { return data_[pattern]; }

 private:
  const GuardProgram& program_;
  absl::FixedArray<PyObject*, 64> values_;
  absl::FixedArray<int64_t, 8> symbols_;
  absl::FixedArray<char*, 16> data_;
};

// Whether the current error is that of `native`, which has just failed, and not of a signal handler that ran inside it.
bool IsOwnError(Native native, absl::Span<PyObject* const> operands);

// Whether each of the first `changed` objects occurs only once. It may reorder them.
bool AreDistinct(absl::Span<PyObject*> objects, int changed);

// Whether any of the first `written` arrays may share memory with another of `arrays`.
bool MayOverlap(absl::Span<PyObject* const> arrays, int written);

// A new array, or with an `owner` a view of its memory. Null with an error set on failure.
PyObject* MakeArray(const ArrayPattern& pattern, SymbolValues symbols, PyObject* owner = nullptr);

}  // namespace suture
