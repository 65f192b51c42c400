#include "frontend/python/c_stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cfenv>
#include <csignal>
#include <cstddef>
#include <memory>
#include <utility>

// CPython 3.14.0 lacks this function.
// NOLINTNEXTLINE(readability-identifier-naming,readability-redundant-declaration): the name is CPython's.
extern "C" [[gnu::weak]] int PyUnstable_ThreadState_SetStackProtection(PyThreadState*, void*, size_t);

namespace suture {
namespace {

constexpr size_t kStackToCompile = 384 << 10;
constexpr size_t kStackToCall = 24 << 10;
constexpr size_t kRoomOnFurtherStack = 16 << 20;
constexpr size_t kGuardZone = 64 << 10;
#if PY_VERSION_HEX >= 0x030C0000 && PY_VERSION_HEX < 0x030D0000
constexpr int kMostNestedCalls = C_RECURSION_LIMIT;
#elif PY_VERSION_HEX >= 0x030D0000 && PY_VERSION_HEX < 0x030E0000
constexpr int kMostNestedCalls = Py_C_RECURSION_LIMIT;
#endif

struct Stack {
  char* lowest = nullptr;
  size_t size = 0;
  size_t reserve = 0;  // A call that would have less than this left is made on a further stack.
  int number = 0;      // The thread's own stack has the number 0.

  // A coroutine library may have switched to a stack of its own, which then counts as endless.
  bool HasLessThan(size_t bytes) const {
    return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - reinterpret_cast<uintptr_t>(lowest) < bytes;
  }
};

Stack& CurrentStack() {
  thread_local Stack current = [] {
    void* lowest = nullptr;
    size_t size = 0;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return Stack{};
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return Stack{static_cast<char*>(lowest), size, size - size / 8};
  }();
  return current;
}

// Tells CPython about the new stack, since from 3.14 it checks for overflow by the stack's addresses.
void Announce(const Stack& stack) {
  if (PyUnstable_ThreadState_SetStackProtection != nullptr)
    PyUnstable_ThreadState_SetStackProtection(PyThreadState_Get(), stack.lowest, stack.size);
}

// CPython 3.12 and 3.13 count nested calls in C instead. With nearly a whole stack left, their count may start again.
PyObject* CallOnFreshStack(absl::FunctionRef<PyObject*()> call) {
#if PY_VERSION_HEX >= 0x030C0000 && PY_VERSION_HEX < 0x030E0000
  int& remaining = PyThreadState_Get()->c_recursion_remaining;
  const int before = std::exchange(remaining, std::max(remaining, kMostNestedCalls));
  PyObject* result = call();
  remaining = before;
  return result;
#else
  return call();
#endif
}

// greenlet saves a coroutine by copying one range of addresses, which must not span two stacks.
bool CanSwitchStacks() {
  const bool is_stuck_with_one = PY_VERSION_HEX >= 0x030E0000 && PyUnstable_ThreadState_SetStackProtection == nullptr;
  return !is_stuck_with_one && Py_IsInitialized() != 0 &&
         PyDict_GetItemString(PyImport_GetModuleDict(), "greenlet") == nullptr;
}

struct Unmap {
  size_t size;
  void operator()(char* memory) const { munmap(memory, size); }
};
using Mapping = std::unique_ptr<char, Unmap>;

Mapping MapStack(size_t size) {
  void* memory =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  mprotect(memory, kGuardZone, PROT_NONE);
  return Mapping(static_cast<char*>(memory), {size});
}

void SwitchTo(const Stack& further, absl::FunctionRef<void()> run) {
  thread_local const absl::FunctionRef<void()>* pending = nullptr;
  ucontext_t caller;
  ucontext_t callee;
  std::fenv_t float_modes;
  const auto run_there = [&] {
    const Stack before = std::exchange(CurrentStack(), further);
    Announce(further);
    run();
    Announce(CurrentStack() = before);
    // Switching back restores the signal mask and the floating-point modes, so any changes to them must be saved.
    std::fegetenv(&float_modes);
    pthread_sigmask(SIG_SETMASK, nullptr, &caller.uc_sigmask);
  };
  const absl::FunctionRef<void()> start = run_there;
  pending = &start;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = further.lowest, .ss_size = further.size};
  callee.uc_link = &caller;
  makecontext(&callee, +[] { (*pending)(); }, 0);
  swapcontext(&caller, &callee);
  std::fesetenv(&float_modes);
  pending = nullptr;
}

[[gnu::noinline]] PyObject* CallOnFurtherStack(absl::FunctionRef<PyObject*()> call) {
  // A recursion may cross the same depth at every call, and mapping a stack is slow.
  thread_local Mapping spare;
  const Stack stack = CurrentStack();
  const size_t size = stack.reserve + kRoomOnFurtherStack;
  Mapping memory = !CanSwitchStacks() ? nullptr : spare ? std::move(spare) : MapStack(kGuardZone + size);
  if (!memory)
    return stack.HasLessThan(kStackToCall) ? PyErr_Format(PyExc_RecursionError, "maximum recursion depth exceeded")
                                           : call();
  PyObject* result = nullptr;
  SwitchTo({memory.get() + kGuardZone, size, stack.reserve, stack.number + 1},
           [&] { result = CallOnFreshStack(call); });
  spare = std::move(memory);
  return result;
}

}  // namespace

bool HasStackToCompile() {
  const Stack& stack = CurrentStack();
  return stack.number <= 1 && !stack.HasLessThan(kStackToCompile);
}

bool IsOutOfStack() {
  const Stack& stack = CurrentStack();
  if (!stack.HasLessThan(stack.reserve)) return false;
  // CPython uses C stack for a special method until it has specialised the call, which can take thousands of calls.
  bool is_near_the_end = stack.HasLessThan(std::max(stack.size / 2, 2 * kStackToCall));
#if PY_VERSION_HEX >= 0x030C0000 && PY_VERSION_HEX < 0x030E0000
  is_near_the_end |= PyThreadState_Get()->c_recursion_remaining < kMostNestedCalls / 8;
#endif
  return is_near_the_end && !CanSwitchStacks();
}

PyObject* WithEnoughStack(absl::FunctionRef<PyObject*()> call) {
  const Stack& stack = CurrentStack();
  return stack.HasLessThan(stack.reserve) ? CallOnFurtherStack(call) : CallOnFreshStack(call);
}

}  // namespace suture
