// Binds the journal's records and the catalogue of codes, as read-only classes.
#pragma once

#include <pybind11/pybind11.h>

namespace suture {

void BindJournal(pybind11::module_& module);

}  // namespace suture
