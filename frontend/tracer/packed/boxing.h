// Converts between real containers and ndarrays with their columns, in the guards and in the exits.
#pragma once

#include <optional>

#include "frontend/tracer/packed/packed_container.h"

namespace suture {

// Returns nullopt unless containers of this type can be packed.
std::optional<Packing::Form> FormOf(PyTypeObject* type);
// Widens a packing to cover what a real container holds. Returns false if none could.
bool CoverContents(Packing& packing, PyObject* container);

// Returns a Python value from which the two functions below can read the form and the layouts.
Ref Describe(const Packing& packing);
// The operands are a container and a description. It returns a tuple of the columns of the items and then of the
// values, or null without an error if the layouts do not cover them.
PyObject* UnboxContainer(PyObject* const* operands, size_t count);
// The operands are a container, a description, an ndarray with a bool that says whether to empty the container first,
// and what PackedContainer::ReadContents gives.
PyObject* FillContainer(PyObject* const* operands, size_t count);

}  // namespace suture
