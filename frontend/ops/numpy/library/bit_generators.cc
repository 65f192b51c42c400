#include "frontend/ops/numpy/library/bit_generators.h"

#include <cstddef>

#include "frontend/python/ref.h"

namespace suture::numpy {

void RecogniseTwister() {
  const Ref sample = Ref::Checked(PyObject_CallFunction(Import("numpy.random.MT19937"), "i", 0));
  const auto* bits =
      static_cast<bitgen_t*>(PyCapsule_GetPointer(GetAttribute(sample.get(), "capsule").get(), "BitGenerator"));
  if (bits == nullptr) throw PythonError();
  // The state can be read safely only if the object holds all of it.
  const auto offset = reinterpret_cast<uintptr_t>(bits->state) - reinterpret_cast<uintptr_t>(sample.get());
  const size_t size = Py_TYPE(sample.get())->tp_basicsize;
  if (offset > size || offset + sizeof(TwisterState) > size) return;
  TwisterState copy = *static_cast<const TwisterState*>(bits->state);
  MersenneTwister twister(copy.words, copy.position);
  for (uint32_t i = 0; i < MersenneTwister::kWords; ++i) {
    if (twister.Next() != bits->next_uint32(bits->state) || twister.NextUnit() != bits->next_double(bits->state))
      return;
  }
  next_double_of_twister = bits->next_double;
}

}  // namespace suture::numpy
