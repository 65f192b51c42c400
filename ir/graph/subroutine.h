// A subroutine is a C function that does the usual cases of a library call, so that a loop need not go through Python.
//
// It is only a shorter way to the library's own result. It refuses whatever is large, is rare, or might raise or warn,
// and the host then makes the call itself. The host also supplies its address, so none gets into a graph or into
// cached code.
#pragma once

#include <cstdint>

namespace suture {

inline constexpr int kMostSubroutineAxes = 2;

// An operand of lower rank has further axes of extent 1 after its own.
struct SubroutineOperand {
  void* data = nullptr;
  int64_t shape[kMostSubroutineAxes] = {1, 1};
  int64_t strides[kMostSubroutineAxes] = {0, 0};  // They count elements.

  template <typename Element>
  Element& At(int64_t row = 0) const {
    return static_cast<Element*>(data)[row * strides[0]];
  }
};

struct Subroutine {
  // The operands are the subroutine's arguments, and then the call's results. It returns false to refuse, and has then
  // changed nothing that the library's own call would read. It must not throw, and must not need the GIL.
  using Function = bool (*)(const Subroutine& self, const SubroutineOperand* operands);

  Function function = nullptr;  // It is null while the subroutine may not be used.
  const void* data = nullptr;   // This is the same in all runs.
  void* state = nullptr;        // This is what the host has borrowed for it, such as a random generator.

  bool operator()(const SubroutineOperand* operands) const { return function(*this, operands); }
};

}  // namespace suture
