// Issues a RuntimeWarning, or predicts what Python's filters will do with it. All of this may throw PythonError.
#pragma once

#include <cstdint>
#include <string>

#include "frontend/python/ref.h"

namespace suture {

// The actions are ordered from the most lenient to the most demanding.
enum class WarningAction : uint8_t { kIgnore, kShowOnce, kShowAlways, kRaise };

struct RuntimeWarning {
  std::string message;
  PyObject* filename = nullptr;  // It is null until the source location is known.
  int line = 0;
  PyObject* globals = nullptr;

  auto operator<=>(const RuntimeWarning&) const = default;

  // The code and globals of the frame must outlive the warning.
  void PlaceAt(PyFrameObject* frame);
  WarningAction Action() const;
  void Give() const;
};

// Returns the most demanding action that any RuntimeWarning could get.
WarningAction StrictestWarningAction();

// Returns a number that changes whenever Python forgets which warnings it has shown.
int64_t WarningEpoch();

}  // namespace suture
