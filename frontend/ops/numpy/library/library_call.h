// Traces a call that the region makes to NumPy.
//
// A row says what each parameter is for, and its rule gives the shapes of the results. Their nesting, types, dtypes and
// memory order are what NumPy returns for small examples of the arguments. A rule need not check the arguments: NumPy
// does when the region runs, and a result that is not as traced takes a side exit.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/ops/numpy/examples.h"

namespace suture::numpy {

struct Parameter {
  enum class Role : uint8_t {
    kOption,   // A plain value that is fixed, as is any argument that the row does not name.
    kData,     // A number, or what `np.asarray` takes.
    kNested,   // Numbers and arrays, in tuples and lists that stay so.
    kSizes,    // The same, but its integers are extents.
    kOut,      // An array that is overwritten and returned.
    kUpdated,  // An array that is read and changed.
    kCopied,   // The same for a copy of it, which becomes the result.
    kHandle,   // A generator or ufunc.
  };

  Parameter(const char* name, Role role = Role::kOption, Filling filling = {})
      : name(name), role(role), filling(filling) {}

  std::string_view name;  // The last may be "*", for all further positional arguments.
  Role role;
  Filling filling;
};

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

class LibraryCall {
 public:
  struct Argument {
    Parameter parameter;
    Object* value;
    PyObject* keyword = nullptr;
    Ref dry_run_argument;  // As in LibraryArgument. It is also the example of a handle.
  };

  // `name` is for reports. `callee` is a handle or a constant.
  LibraryCall(Trace& trace, std::string name, Object* callee, const std::vector<Parameter>& parameters,
              const Arguments& given);

  // --- For rules.
  Argument* Find(std::string_view parameter);
  // Null if it is absent or None.
  Object* operator[](std::string_view parameter);
  Object* Required(std::string_view parameter);
  Shape ShapeOf(std::string_view parameter);
  int64_t Int(std::string_view parameter, int64_t otherwise) { return IntegerOf(trace, (*this)[parameter], otherwise); }
  bool Flag(std::string_view parameter, bool otherwise = false);
  std::string Text(std::string_view parameter, const char* otherwise);
  // Gives the parameter of that name another role.
  void Recast(const Parameter& parameter);
  // `size` as an extent of a result.
  SymInt Extent(const SymInt& size) { return trace.shapes().SpecializeZeroOrOne(size); }
  // The one extent that depends on the data. It must be a whole extent of some result.
  static SymInt Count();

  // `shapes` are those of the results, in order. Those of rank 0 may be left out, and more may follow.
  Object* Emit(std::vector<Shape> shapes);

  Trace& trace;
  std::string name;
  std::vector<Argument> arguments;  // The callee, then those by position, then those by keyword.
  std::string_view first_parameter;
  Shrinking shrinking;
  bool takes_out = false;  // Whether `out=` would spare a copy of the results.
  bool copies_read_only = false;
  bool has_effect = false;  // As in LibraryFunction.
  bool fails_late = false;
};

using Shapes = std::vector<Shape>;

struct LibraryRow {
  const char* name;
  std::vector<Parameter> parameters;
  Shapes (*rule)(LibraryCall&);
};
using LibraryRows = std::vector<LibraryRow>;

// Their names are paths in `numpy`.
LibraryRows FourierRows();
LibraryRows LinalgRows();
LibraryRows SortingRows();
LibraryRows StatisticsRows();
// As CallUnlisted.
Object* CallRandom(Trace& trace, Object* callee, const Arguments& arguments);
Object* CallOtherUfunc(Trace& trace, Object* callee, const Arguments& arguments);

// --- Parts of rules.
Shape Joined(Shape first, const Shape& second);
// Without the last `count` axes, which it must have.
Shape Leading(const Shape& shape, int count);
Shape Broadcasted(LibraryCall& call, const Shape& a, const Shape& b);
// Over `axes`, or over those of `axis=`, with regard to `keepdims=`.
Shape Reduced(LibraryCall& call, Shape shape, const Axes& axes);
Shape Reduced(LibraryCall& call, const Shape& shape);
// The shape of the first parameter.
Shapes LikeFirst(LibraryCall& call);
inline Shapes NoResult(LibraryCall&) { return {}; }

}  // namespace suture::numpy
