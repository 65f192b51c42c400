// Detects and suppresses the warnings of the current thread.
//
// Unlike `warnings.catch_warnings`, it neither disturbs other threads nor forgets which warnings have been shown.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

class WarningWatch {
 public:
  WarningWatch();  // It may throw PythonError.
  ~WarningWatch();
  WarningWatch(const WarningWatch&) = delete;
  WarningWatch& operator=(const WarningWatch&) = delete;

  bool has_seen_warning() const { return has_seen_warning_; }

 private:
  Ref filters_;
  bool has_seen_warning_ = false;
  bool* outer_;
};

// Returns the list of warning filters that is in force. It may throw PythonError.
Ref CurrentWarningFilters();

}  // namespace suture
