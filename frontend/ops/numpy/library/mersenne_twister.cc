#include "frontend/ops/numpy/library/mersenne_twister.h"

#include <array>
#include <bit>
#include <cstdint>

#include "frontend/python/numpy_api.h"

namespace suture::twister {
namespace {

// These are the parameters of MT19937.
constexpr int kWords = 624;
constexpr int kLag = 397;
constexpr uint32_t kTwist = 0x9908b0df;

// This is the layout of `_random.Random`.
struct Generator {
  PyObject head;
  int position;
  std::array<uint32_t, kWords> words;

  [[gnu::noinline]] void Refill() {
    const auto renew = [&](int at, int next, int lagged) {
      const uint32_t joined = (words[at] & 0x80000000) | (words[next] & 0x7fffffff);
      words[at] = words[lagged] ^ (joined >> 1) ^ (-(joined & 1) & kTwist);
    };
    // The ring is cut where its indices wrap, so that the loops can be vectorised.
    for (int at = 0; at < kWords - kLag; ++at) renew(at, at + 1, at + kLag);
    for (int at = kWords - kLag; at < kWords - 1; ++at) renew(at, at + 1, at + kLag - kWords);
    renew(kWords - 1, 0, kLag - 1);
    position = 0;
  }

  // Takes the highest bits of the next word.
  uint64_t Take(int count) {
    if (position >= kWords) Refill();
    uint32_t word = words[position++];
    word ^= word >> 11;
    word ^= (word << 7) & 0x9d2c5680;
    word ^= (word << 15) & 0xefc60000;
    return (word ^ (word >> 18)) >> (32 - count);
  }

  int64_t Bits(int count) {
    if (count <= 32) return count == 0 ? 0 : static_cast<int64_t>(Take(count));
    const uint64_t low = Take(32);
    return static_cast<int64_t>(low | Take(count - 32) << 32);
  }
};

Generator& GeneratorOf(const Subroutine& self) { return *static_cast<Generator*>(self.state); }

bool HasExpectedLayout(PyObject* sample) {
  if (AsType(Import("_random.Random"))->tp_basicsize != sizeof(Generator)) return false;
  const Ref state = Ref::Checked(PyObject_CallOneArg(Import("_random.Random.getstate"), sample));
  if (!PyTuple_Check(state.get()) || PyTuple_GET_SIZE(state.get()) != kWords + 1) return false;
  const auto& generator = *reinterpret_cast<Generator*>(sample);
  for (int i = 0; i <= kWords; ++i) {
    const int64_t own = i < kWords ? int64_t{generator.words[i]} : generator.position;
    if (PyLong_AsLongLong(PyTuple_GET_ITEM(state.get(), i)) != own) return false;
  }
  return true;
}

}  // namespace

bool DrawUnit(const Subroutine& self, const SubroutineOperand* operands) {
  Generator& generator = GeneratorOf(self);
  const uint64_t high = generator.Take(27);
  operands[0].At<double>() = static_cast<double>(static_cast<int64_t>(high << 26 | generator.Take(26))) * 0x1p-53;
  return true;
}

bool DrawBits(const Subroutine& self, const SubroutineOperand* operands) {
  const int64_t count = operands[0].At<int64_t>();
  if (count < 0 || count >= 64) return false;
  operands[1].At<int64_t>() = GeneratorOf(self).Bits(static_cast<int>(count));
  return true;
}

bool DrawBelow(const Subroutine& self, const SubroutineOperand* operands) {
  const int64_t limit = operands[0].At<int64_t>();
  if (limit <= 0) return false;
  const auto count = static_cast<int>(std::bit_width(static_cast<uint64_t>(limit)));
  int64_t drawn = limit;
  while (drawn >= limit) drawn = GeneratorOf(self).Bits(count);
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

}  // namespace suture::twister
