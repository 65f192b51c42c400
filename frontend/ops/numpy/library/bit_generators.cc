#include "frontend/ops/numpy/library/bit_generators.h"

#include <cstddef>

#include "frontend/python/ref.h"

namespace suture::numpy {
namespace {

class Sample {
 public:
  explicit Sample(const char* type) : object_(Ref::Checked(PyObject_CallFunction(Import(type), "i", 0))) {
    bits = static_cast<bitgen_t*>(PyCapsule_GetPointer(GetAttribute(object_.get(), "capsule").get(), "BitGenerator"));
    if (bits == nullptr) throw PythonError();
  }

  // A state can be read safely only if the object holds all of it.
  template <typename State>
  const State* IfHeld(const void* address) const {
    const auto offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(object_.get());
    const size_t size = Py_TYPE(object_.get())->tp_basicsize;
    const bool is_aligned = reinterpret_cast<uintptr_t>(address) % alignof(State) == 0;
    return is_aligned && offset <= size && offset + sizeof(State) <= size ? static_cast<const State*>(address)
                                                                          : nullptr;
  }

  const bitgen_t* bits;

 private:
  Ref object_;
};

void RecogniseTwister() {
  const Sample sample("numpy.random.MT19937");
  const bitgen_t* bits = sample.bits;
  const auto* state = sample.IfHeld<TwisterState>(bits->state);
  if (state == nullptr) return;
  TwisterState copy = *state;
  MersenneTwister twister(copy.words, copy.position);
  for (uint32_t i = 0; i < MersenneTwister::kWords; ++i) {
    if (twister.Next() != bits->next_uint32(bits->state) || twister.NextUnit() != bits->next_double(bits->state))
      return;
  }
  next_double_of_twister = bits->next_double;
}

void RecognisePcg64() {
  constexpr int kComparedDraws = 64;
  const Sample sample("numpy.random.PCG64");
  const auto* pointer = sample.IfHeld<const void*>(sample.bits->state);
  const auto* state = pointer != nullptr ? sample.IfHeld<Pcg64>(*pointer) : nullptr;
  if (state == nullptr) return;
  Pcg64 copy = *state;
  for (int i = 0; i < kComparedDraws; ++i) {
    if (copy.NextUnit() != sample.bits->next_double(sample.bits->state)) return;
  }
  next_double_of_pcg64 = sample.bits->next_double;
}

}  // namespace

void RecogniseBitGenerators() {
  RecogniseTwister();
  RecognisePcg64();
}

}  // namespace suture::numpy
