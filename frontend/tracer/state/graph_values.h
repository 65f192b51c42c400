// Translates between the objects of a trace and the values of its graph.
//
// A real array or number becomes an input of the graph when it is first used, and a value that only the graph knows
// becomes a new object.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "frontend/tracer/state/object.h"

namespace suture {

class Trace;

// Returns null unless the object is a guise (see Recipe).
Object* CarrierOf(Object* object);
// Returns whether the object is a guise of something other than a scalar.
bool CarriesArray(Object* object);

class GraphValues {
 public:
  explicit GraphValues(Trace& trace) : trace_(trace) {}

  // Returns null unless the object is an ndarray, or a NumPy scalar that the graph computes. An ndarray that cannot be
  // compiled, such as an instance of a subclass, is a graph break.
  ArrayValue* AsArray(Object* object);
  // Returns an int, also of a subclass, or a NumPy integer as a size or index, and nullopt for any other type, bool
  // included. A value too large for symbolic arithmetic is a graph break.
  std::optional<SymInt> AsSize(Object* object);
  // Returns a number as a value of rank 0. A real one is a constant if it is fixed, and otherwise an input of the
  // graph. A bool is kBool, a float kF64, a NumPy scalar has its own dtype, and an int is kI64 and breaks unless it
  // fits.
  Value NumberValue(Object* number);
  // Makes a real array of any library an input of the graph, and guards its layout.
  ArrayValue& AdoptArray(Object* object);
  Value SizeValue(const SymInt& size);
  Value ConditionValue(const Condition& condition);

  // Makes an array object, and counts an operation. The extents must have been through ShapeEnv::SpecializeZeroOrOne.
  Object* NewArray(ArrayValue value);
  // Makes a guise (see Recipe), which the exit builds by calling `maker` with the arguments.
  Object* NewGuise(PyTypeObject* type, PyObject* maker, Objects arguments);
  Object* WithCarrier(Object* guise, Object* carrier);
  // Returns the Python number that a value of rank 0 converts to, as `.item()` gives it.
  Object* Item(Value value);
  Object* TruthOf(const Condition& condition);
  // Returns an unbacked symbol with the value of an integer of rank 0, which must be in `range`.
  SymInt BindSize(Value value, Range range, int64_t typical, std::string_view noun = "value");

  // Storage::outside_id is an index into these.
  const Objects& outside_arrays() const { return outside_arrays_; }

 private:
  Array AddOutside(Object* object, DType dtype, Shape shape, Strides strides);

  Trace& trace_;
  Objects outside_arrays_;
  absl::flat_hash_map<Object*, Array> number_inputs_;
  absl::flat_hash_set<std::string> input_names_;
};

}  // namespace suture
