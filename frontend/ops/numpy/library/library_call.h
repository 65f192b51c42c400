// Traces a call that the region makes to NumPy.
//
// A LibraryRow gives the role of each parameter, and a rule for the shapes of the results. Their nesting, types, dtypes
// and memory order come from calling NumPy on small examples of the arguments. A rule need not check the arguments:
// NumPy does so when the region runs, and a result that is not as traced takes a side exit. But a call is
// rejected if NumPy raises on the examples, so they must be valid wherever the real arguments are.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/ops/library_function.h"
#include "frontend/ops/numpy/examples.h"

namespace suture::numpy {

struct Parameter {
  enum class Role : uint8_t {
    kOption,   // The trace is specialised to this plain value, as it is to any argument that the row omits.
    kData,     // It is a number, or anything that `np.asarray` takes.
    kNested,   // It holds numbers and arrays in tuples and lists, which are not converted to arrays.
    kSizes,    // It is like kNested, but its integers are extents.
    kOut,      // It is an array that is overwritten and returned.
    kUpdated,  // It is an array that is read and changed.
    kCopied,   // It is an array of which a copy is changed, and becomes the result.
    kHandle,   // It is a generator or ufunc, which is passed by reference.
  };

  Parameter(const char* name, Role role = Role::kOption, Filling filling = {})
      : name(name), role(role), filling(filling) {}

  std::string_view name;  // The last may be "*", which covers all further positional arguments.
  Role role;
  Filling filling;
};

// The example of a Data parameter holds a ramp, or else the given constant. That of Identity is an invertible matrix.
inline Parameter Data(const char* name) { return {name, Parameter::Role::kData}; }
inline Parameter Data(const char* name, double example) {
  return {name, Parameter::Role::kData, {Filling::Kind::kConstant, example}};
}
inline Parameter Identity(const char* name) { return {name, Parameter::Role::kData, {Filling::Kind::kIdentity}}; }
inline Parameter Nested(const char* name) { return {name, Parameter::Role::kNested}; }
inline Parameter Sizes(const char* name) { return {name, Parameter::Role::kSizes}; }
inline Parameter Out(const char* name = "out") { return {name, Parameter::Role::kOut}; }
inline Parameter Updated(const char* name) { return {name, Parameter::Role::kUpdated}; }
inline Parameter Handle(const char* name) { return {name, Parameter::Role::kHandle}; }

// A rule may offer a subroutine for the usual cases of its call: see `ir/graph/subroutine.h`.
struct SubroutineOffer {
  Subroutine subroutine;
  std::vector<Value> arguments;
  DType result;  // The offer is dropped unless NumPy's one result has this dtype.
  Loan loan;
};

class LibraryCall {
 public:
  struct Argument {
    Parameter parameter;
    Object* value;
    PyObject* keyword = nullptr;
    Ref dry_run_argument;  // LibraryArgument explains this. It is also the example of a handle.
  };

  // `name` is for reports. `callee` is a handle or a constant.
  LibraryCall(Trace& trace, std::string name, Object* callee, const std::vector<Parameter>& parameters,
              const Arguments& given);

  // The rules use the methods from here on.
  Argument* Find(std::string_view parameter);
  // Returns null if the argument is absent or None.
  Object* operator[](std::string_view parameter);
  Object* Required(std::string_view parameter);
  Shape ShapeOf(std::string_view parameter);
  int64_t Int(std::string_view parameter, int64_t otherwise) { return IntegerOf(trace, (*this)[parameter], otherwise); }
  bool Flag(std::string_view parameter, bool otherwise = false);
  std::string Text(std::string_view parameter, const char* otherwise);
  // Gives the parameter of that name another role.
  void Recast(const Parameter& parameter);
  // Converts `size` to an extent of a result.
  SymInt Extent(const SymInt& size) { return trace.shapes().SpecializeZeroOrOne(size); }
  // Returns whether every argument is for one of these parameters, or is the callee.
  bool HasOnly(const std::vector<std::string_view>& parameters) const;
  // Returns whether `size` is likely to be at most `most`, so that a subroutine with that limit is worth offering.
  bool IsSmall(const SymInt& size, int64_t most) const;
  // Returns an argument that is an int of 64 bits or a float, of Python or NumPy, or else nullopt.
  std::optional<Value> Number(std::string_view parameter);
  // Returns an argument that is an array of this rank, or else nullopt.
  std::optional<Value> Elements(std::string_view parameter, int rank);
  // Returns the placeholder for the one extent that depends on the data. It must be a whole extent of some result.
  static SymInt Count();

  // Adds the call to the graph. `shapes` are those of the results, in order. Shapes of rank 0 may be left out, and
  // surplus ones at the end are ignored.
  Object* Emit(std::vector<Shape> shapes);

  Trace& trace;
  std::string name;
  std::vector<Argument> arguments;  // The callee comes first, then the positional arguments, then the keywords.
  std::string_view first_parameter;
  Shrinking shrinking;     // A rule may change how the examples' sizes are chosen.
  bool takes_out = false;  // Passing `out=` would save a copy of the results.
  bool copies_read_only = false;
  bool checks_order = false;  // The memory order of a result may depend on the data.
  bool has_effect = false;    // LibraryFunction explains this and `fails_late`.
  bool fails_late = false;
  std::optional<SubroutineOffer> offer;
};

using Shapes = std::vector<Shape>;

struct LibraryRow {
  const char* name;
  std::vector<Parameter> parameters;
  Shapes (*rule)(LibraryCall&);
};
using LibraryRows = std::vector<LibraryRow>;

// The names in these rows are paths in `numpy`.
LibraryRows FourierRows();
LibraryRows LinalgRows();
LibraryRows SortingRows();
LibraryRows StatisticsRows();
// Each of the following handles one family of callees for CallUnlisted, and has its contract.
Object* CallRandom(Trace& trace, Object* callee, const Arguments& arguments);
Object* CallPythonRandom(Trace& trace, Object* callee, const Arguments& arguments);
Object* CallOtherUfunc(Trace& trace, Object* callee, const Arguments& arguments);
// Has the guards call `maker` afresh for each call of the region, since nothing else can see the generator before the
// program would have made it. `seed` may be null. Returns null if the guards cannot do so.
Object* MakeGenerator(Trace& trace, PyObject* maker, Object* seed);

// The rules share the functions from here on.
Shape Joined(Shape first, const Shape& second);
// Returns `shape` without its last `count` axes, and rejects a shape that has fewer.
Shape Leading(const Shape& shape, int count);
Shape Broadcasted(LibraryCall& call, const Shape& a, const Shape& b);
// Returns the shape after a reduction over `axes`, or over those of `axis=`. It obeys `keepdims=`.
Shape Reduced(LibraryCall& call, Shape shape, const Axes& axes);
Shape Reduced(LibraryCall& call, const Shape& shape);
// This rule gives the result the shape of the first argument.
Shapes LikeFirst(LibraryCall& call);
inline Shapes NoResult(LibraryCall&) { return {}; }

}  // namespace suture::numpy
