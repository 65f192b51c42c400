// Records the places in the program where NumPy may give a floating-point warning.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "frontend/bytecode/code.h"
#include "frontend/guards/register.h"
#include "frontend/ops/warning_filters.h"
#include "frontend/tracer/state/object.h"
#include "passes/float_errors/watch_errors.h"

namespace suture {

struct WarningSite {
  SiteErrors errors;
  std::string operation;  // The warning calls the operation by this name.
  // The program has called this very ufunc or operator. Otherwise NumPy may warn from a line of its own, or not at all.
  bool is_direct = false;
  const Code* code = nullptr;
  int line = 0;
  Register function = kNoRegister;  // The globals of this function remember which warnings have been shown.
  // An `np.errstate` block inside the region has set the modes of the `chosen` errors, and warns of the `warned` ones.
  FloatErrors chosen = 0;
  FloatErrors warned = 0;
  // A site that is not direct gives these warnings, one for each error, which name the line inside NumPy. Where one is
  // missing, it gives a warning that names `line`.
  std::array<std::optional<RuntimeWarning>, kFloatErrorCount> origins;

  bool operator==(const WarningSite&) const = default;
};

// This is the latest call that an instruction of the program has made of a function with a model.
struct ModelledCall {
  int64_t step = -1;
  PyObject* function = nullptr;
  Arguments arguments;
  // The model has made warning sites for these operations, at these places in its routine.
  absl::flat_hash_map<std::string, std::vector<SourceSpan>> places;
};

struct WarningSites {
  // Returns the number of an equal site, or else adds this one.
  int NumberOf(WarningSite site) {
    std::vector<int>& on_line = by_line[{site.code, site.line}];
    const auto known = std::ranges::find_if(on_line, [&](int number) { return sites[number] == site; });
    if (known != on_line.end()) return *known;
    sites.push_back(std::move(site));
    return on_line.emplace_back(static_cast<int>(sites.size()) - 1);
  }

  std::vector<WarningSite> sites;
  absl::flat_hash_map<std::pair<const Code*, int>, std::vector<int>> by_line;  // This keeps a long function linear.
  ModelledCall modelled_call;
};

}  // namespace suture
