// Generators and coroutines whose frames go on in suture. Each is a real one of the prelude's, which drives the frame.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

// A GeneratorMaker, whose context is the address of the running CodeCache.
PyObject* MakeGenerator(PyObject* const* operands, size_t count);

// The same for a side exit, after which nothing more is compiled.
PyObject* MakeInterpretedGenerator(PyObject* const* operands, size_t count);

}  // namespace suture
