// Models the functions of SciPy, and the rest of Python's `math`. Most are library calls, as NumPy's are.
#pragma once

#include <string_view>

#include "frontend/ops/numpy/library/library_call.h"

namespace suture::numpy {

void AddScipyLinalg(ModelTable& table);
void AddScipySpecial(ModelTable& table);
void AddMathCalls(ModelTable& table);

// Adds a library call for each row, whose name is in `module`. A call that can be folded still is.
void AddRowsOf(ModelTable& table, std::string_view module, const LibraryRows& rows);

}  // namespace suture::numpy
