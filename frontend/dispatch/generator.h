// Materializes generators and coroutines whose frames go on running in suture. Each is a real generator or coroutine of
// the prelude, which resumes the suspended frame.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

// This is the function of a GeneratorMaker, whose context is the address of the running CodeCache.
PyObject* MakeGenerator(PyObject* const* operands, size_t count);

// Works like MakeGenerator for a side exit, after which the frame is only interpreted.
PyObject* MakeInterpretedGenerator(PyObject* const* operands, size_t count);

}  // namespace suture
