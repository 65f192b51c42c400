// An InputEnv is a ShapeEnv together with the named inputs that its symbols come from. It implements `suture.shapes`.
//
// Knowing the inputs makes the guards complete: they also say that a static size keeps its value, that sizes which
// share a symbol are equal, and that strides follow from sizes. The tracer does not use this, since it guards its
// inputs itself.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "ir/symbolic/dimensions.h"
#include "ir/symbolic/shape_env.h"
#include "ir/symbolic/shape_record.h"
#include "ir/symbolic/sym_value.h"

namespace suture {

// A *source* is the name of an input or a symbol, such as `x.shape[0]`. A bad argument, such as a source that is
// already in use, throws std::invalid_argument.
class InputEnv {
 public:
  struct Input {
    std::string source;
    SymValue value;
  };

  struct Layout {
    Shape shape;
    Affine address;
  };

  ShapeEnv& shapes() { return shapes_; }
  const ShapeEnv& shapes() const { return shapes_; }
  const std::vector<Input>& inputs() const { return inputs_; }

  SymInt AddSize(const std::string& source, int64_t size, const Dimension& dimension);
  // Unlike a size, an integer becomes a symbol even if it is negative, 0 or 1.
  SymInt AddInteger(const std::string& source, int64_t hint, Range range);
  SymFloat AddFloat(const std::string& source, double hint);
  // Adds the inputs `name.ndim`, `name.shape[i]`, `name.stride[i]` and `name.offset`. The last two count elements. The
  // offset and any irregular strides become symbols, unless all dimensions are static.
  Layout AddArray(const std::string& name, absl::Span<const int64_t> extents, absl::Span<const int64_t> strides,
                  int64_t offset, absl::Span<const Dimension> dimensions);
  // AddUnbackedInteger and AddUnbackedFloat add symbols that are not inputs, and whose values are known only at run
  // time.
  SymInt AddUnbackedInteger(const std::string& source, Range range, int64_t typical);
  SymFloat AddUnbackedFloat(const std::string& source, double typical);

  SymValue Symbol(int id) const;
  // Each name in `text` must be the source of a symbol or an input. Throws as ParseValue does.
  SymValue Parse(std::string_view text) const;

  // Adds the symbols, inputs, guards and assertions of `other`. A source that both have must mean the same in both.
  void Import(const InputEnv& other);

 private:
  void CheckIsFree(const std::string& source) const;
  SymValue AddSymbol(const std::string& source, Range range, int64_t hint, bool is_backed, bool is_float);
  template <typename T>
  T AddInput(const std::string& source, T value);

  ShapeEnv shapes_;
  std::vector<Input> inputs_;
  std::vector<int> float_symbols_;
  absl::flat_hash_map<std::string, SymValue> by_source_;
};

// Returns a frozen environment whose symbols are named as in a graph: `s0`, `s1`, and so on.
InputEnv RestoreShapes(const ShapeRecord& record);

}  // namespace suture
