#include "frontend/ops/numpy/library/python_generator.h"

#include <bit>
#include <cstdint>

#include "frontend/ops/numpy/library/mersenne_twister.h"
#include "frontend/python/numpy_api.h"

namespace suture::python_generator {
namespace {

// This is the layout of `_random.Random`.
struct Layout {
  PyObject head;
  uint32_t position;
  MersenneTwister::Words words;
};

MersenneTwister TwisterIn(const Subroutine& self) {
  auto& generator = *static_cast<Layout*>(self.state);
  return {generator.words, generator.position};
}

// A word that is needed only in part gives its highest bits.
int64_t NextBits(MersenneTwister twister, int count) {
  if (count == 0) return 0;
  const int64_t first = twister.Next();
  return count <= 32 ? first >> (32 - count) : first | int64_t{twister.Next() >> (64 - count)} << 32;
}

bool HasExpectedLayout(PyObject* sample) {
  if (AsType(Import("_random.Random"))->tp_basicsize != sizeof(Layout)) return false;
  constexpr int kWords = MersenneTwister::kWords;
  const Ref state = Ref::Checked(PyObject_CallOneArg(Import("_random.Random.getstate"), sample));
  if (!PyTuple_Check(state.get()) || PyTuple_GET_SIZE(state.get()) != kWords + 1) return false;
  const auto& generator = *reinterpret_cast<Layout*>(sample);
  for (int i = 0; i <= kWords; ++i) {
    const int64_t own = i < kWords ? generator.words[i] : generator.position;
    if (PyLong_AsLongLong(PyTuple_GET_ITEM(state.get(), i)) != own) return false;
  }
  return true;
}

}  // namespace

bool DrawUnit(const Subroutine& self, const SubroutineOperand* operands) {
  operands[0].At<double>() = TwisterIn(self).NextUnit();
  return true;
}

bool DrawBits(const Subroutine& self, const SubroutineOperand* operands) {
  const int64_t count = operands[0].At<int64_t>();
  if (count < 0 || count >= 64) return false;
  operands[1].At<int64_t>() = NextBits(TwisterIn(self), static_cast<int>(count));
  return true;
}

bool DrawBelow(const Subroutine& self, const SubroutineOperand* operands) {
  const int64_t limit = operands[0].At<int64_t>();
  if (limit <= 0) return false;
  const auto count = static_cast<int>(std::bit_width(static_cast<uint64_t>(limit)));
  int64_t drawn = limit;
  if (count <= 32) drawn = TwisterIn(self).NextAtMost(limit - 1, [&](uint32_t word) { return word >> (32 - count); });
  while (drawn >= limit) drawn = NextBits(TwisterIn(self), count);
  operands[1].At<int64_t>() = drawn;
  return true;
}

bool MatchesCpython() {
  const auto seeded = [] { return Ref::Checked(PyObject_CallFunction(Import("random.Random"), "i", 0)); };
  const Ref ours = seeded();
  const Ref pythons = seeded();
  if (!HasExpectedLayout(ours.get())) return false;
  const auto matches = [&](Subroutine::Function draw, const char* method, int64_t argument) {
    const bool is_unit = draw == DrawUnit;
    const DType dtype = is_unit ? DType::kF64 : DType::kI64;
    ElementBytes drawn{};
    const SubroutineOperand operands[] = {{&argument}, {drawn.data()}};
    const Ref expected = Ref::Checked(PyObject_CallMethod(pythons.get(), method, is_unit ? "" : "L", argument));
    return Subroutine{draw, nullptr, ours.get()}(operands + (is_unit ? 1 : 0)) &&
           Scalar::Load(dtype, drawn.data()) == ToScalar(expected.get(), dtype);
  };
  // This takes more than one filling of the state.
  for (int i = 0; i < 3 * 63; ++i) {
    if (!matches(DrawUnit, "random", 0) || !matches(DrawBits, "getrandbits", i % 64) ||
        !matches(DrawBelow, "_randbelow", (int64_t{1} << (i / 3)) + i % 3))
      return false;
  }
  return true;
}

}  // namespace suture::python_generator
