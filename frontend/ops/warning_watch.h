// Notices and swallows the warnings of the current thread.
//
// Unlike `warnings.catch_warnings`, it does not disturb other threads, or forget which warnings have been shown.
#pragma once

#include "frontend/python/ref.h"

namespace suture {

class WarningWatch {
 public:
  WarningWatch();  // Throws PythonError.
  ~WarningWatch();
  WarningWatch(const WarningWatch&) = delete;
  WarningWatch& operator=(const WarningWatch&) = delete;

  bool has_seen_warning() const { return has_seen_warning_; }

 private:
  Ref filters_;
  bool has_seen_warning_ = false;
  bool* outer_;
};

// The list of warning filters that is in force. Throws PythonError.
Ref CurrentWarningFilters();

}  // namespace suture
