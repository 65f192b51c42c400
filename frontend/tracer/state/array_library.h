// Declares the interface through which the tracer reaches an array library, such as NumPy or PyTorch.
//
// The tracer knows the ndarray, in which graphs take and give their data, and NumPy's scalars, which it folds as it
// does Python's numbers. Of tensors it knows which are views of which. For all else it asks the libraries. A library
// adds its functions to the ModelTable, and each trace has an instance of its ArrayLibrary, which answers what no table
// can list and holds the library's own state. The default methods decline.
#pragma once

#include <any>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/types/span.h"
#include "frontend/bytecode/operation.h"
#include "frontend/python/strided.h"
#include "frontend/tracer/state/object.h"

namespace suture {

class ModelTable;
class Trace;
struct TracedRegion;
struct ViewRoute;

// A GradientUse is a call of a library that has read a storage, and so will pass it a gradient. The call added the
// nodes in this range.
struct GradientUse {
  NodeId first_node;
  NodeId end_node;
  Objects operands;  // The call has been given these arrays, which lie in the storage.
};

// GradientFacts are what a library's automatic differentiation would have recorded of a storage's present contents.
struct GradientFacts {
  std::vector<GradientUse> uses;
  std::vector<NodeId> savers;  // The operators with these results would have saved the contents.
  int64_t counted_writes = 0;  // The exit must add this to the version of the storage.
};

// A side exit must enter the `with` block of this object again, by making this call.
struct OpenContext {
  Object* object;
  Objects call;
};

// A graph hands its results to an exit as ndarrays. The exit turns them into a library's own arrays with these helpers.
enum class ExitHelper : uint8_t {
  kCountWrites,      // It takes an array, and a number to add to its version.
  kCopyOfNdarray,    // It takes an ndarray, a dtype and a maker.
  kAsNdarray,        // It makes an ndarray that shares an array's memory.
  kFromNdarray,      // It is the inverse of kAsNdarray.
  kView,             // It makes a view with Sharing::kHistory, of an array that needs no gradient.
  kDetachedView,     // It makes a view with Sharing::kVersion.
  kUnversionedView,  // It makes a view with Sharing::kNothing.
  kTrackedView,      // It makes a view that automatic differentiation follows.
};

class ArrayLibrary {
 public:
  explicit ArrayLibrary(Trace& trace) : trace_(trace) {}
  virtual ~ArrayLibrary() = default;

  // Returns the type of the object that the program sees for a new array, or null if the array is another library's.
  virtual PyTypeObject* TypeFor(const ArrayValue& /*value*/) const { return nullptr; }
  // Returns whether this is a type of the library's arrays or scalars whose methods run none of the program's code.
  virtual bool IsPlainData(PyTypeObject* /*type*/) const { return false; }
  // Returns whether a dict finds this key by its identity alone, although its type defines `__eq__`.
  virtual bool IsHashedByIdentity(Object* /*key*/) { return false; }
  // Returns whether the guards may follow a weak reference to an object of this type, if a library's code does.
  virtual bool MayBeFollowedWeakly(PyTypeObject* /*type*/) const { return false; }

  // Returns whether Apply serves this type's operators. Those of other types go through their special methods.
  virtual bool HasOperatorsOf(PyTypeObject* /*type*/) const { return false; }
  // Applies an operator or protocol of operations.def to operands of which one has such a type. An operation that the
  // library cannot compile is a graph break.
  virtual Object* Apply(Operation /*operation*/, const Objects& /*operands*/) { return nullptr; }
  // Traces a direct call of a special method, such as `x.__radd__(y)`. Returns null to decline.
  virtual Object* CallSpecialMethod(Operation /*operation*/, bool /*is_reflected*/, const Objects& /*arguments*/) {
    return nullptr;
  }
  // Reads a data attribute, such as `shape`, whose descriptor is written in C. Returns null to decline.
  virtual Object* GetData(PyObject* /*descriptor*/, Object* /*instance*/, std::string_view /*name*/) { return nullptr; }
  // Writes such an attribute. Returns false to decline.
  virtual bool SetData(PyObject* /*descriptor*/, Object* /*instance*/, std::string_view /*name*/, Object* /*value*/) {
    return false;
  }
  // Models a fixed callee that the ModelTable cannot list, or returns null.
  virtual Object* CallUnlisted(Object* /*callee*/, const Arguments& /*arguments*/) { return nullptr; }
  // Returns whether CallUnlisted models this function, which is written in Python and would otherwise be inlined.
  virtual bool ModelsUnlisted(PyObject* /*function*/) const { return false; }
  // Creates an attribute that the library would create on first use, which would otherwise be a graph break.
  virtual void LoadLazyAttribute(PyObject* /*owner*/, PyObject* /*name*/) {}
  // Returns the name that reports give one of the library's own callables, or nullopt for any other.
  virtual std::optional<std::string> NameOfOperation(PyObject* /*callee*/) const { return std::nullopt; }
  // Returns such a name for Python code of the library that must not be inlined, and otherwise nullopt.
  virtual std::optional<std::string> NameOfOpaqueCode(const Code& /*code*/) const { return std::nullopt; }

  // Notes that another library reads the memory of a handle.
  virtual void NoteRead(Object* /*handle*/) {}
  // Returns null if the library has recorded nothing of the storage.
  virtual const GradientFacts* FindGradientFacts(const Storage& /*storage*/) const { return nullptr; }
  // Returns the function that allocates outputs of this kind, or null if the kind is not the library's.
  virtual PyObject* MakerFor(ArrayKind /*kind*/) { return nullptr; }
  // HelperFor and DTypeObject return null if the library's arrays are ndarrays.
  virtual PyObject* HelperFor(ExitHelper /*job*/) const { return nullptr; }
  virtual PyObject* DTypeObject(DType /*dtype*/) const { return nullptr; }
  // Returns the library's `with` blocks that are open, outermost first.
  virtual std::vector<OpenContext> OpenContexts() { return {}; }
  // Returns the callee and arguments with which every exit updates the library's own state, or an empty list.
  virtual Objects CallAtExit() { return {}; }

  // Returns whether the program has asked to see each of the library's operations, as with a PyTorch dispatch mode.
  virtual bool IsObserved() const { return false; }
  // Returns whether the finished trace is unsound, and must be repeated with SideExits::ProtectWrites.
  virtual bool NeedsProtectedTrace() const { return false; }
  // Returns an earlier step before which the finished trace must end, if there is one.
  virtual std::optional<int64_t> FindEarlierEnd() { return std::nullopt; }
  // The tracer calls FinishExit once it has built the region's exit, and FinishGraph once the graph is complete too.
  virtual void FinishExit(TracedRegion& /*region*/) {}
  virtual void FinishGraph(absl::Span<const ViewRoute> /*routes*/, TracedRegion& /*region*/) {}

  // All paths share the library's state. Flow saves and restores it, so that it can trace a loop again.
  virtual std::any SaveState() const { return {}; }
  virtual void RestoreState(const std::any& /*state*/) {}

 protected:
  Trace& trace_;
};

// Returns the library that serves the operators of this type or object, or null.
ArrayLibrary* LibraryOf(const Trace& trace, PyTypeObject* type);
ArrayLibrary* LibraryOf(Trace& trace, Object* object);

using ArrayLibraries = std::vector<std::unique_ptr<ArrayLibrary>>;

// Calls a method of each library in turn, and returns the first answer that is not null, false or nullopt.
template <typename Method, typename Argument>
auto AskEach(const ArrayLibraries& libraries, Method method, const Argument& argument) {
  std::invoke_result_t<Method, ArrayLibrary&, const Argument&> answer{};
  for (auto library = libraries.begin(); !answer && library != libraries.end(); ++library)
    answer = std::invoke(method, **library, argument);
  return answer;
}

// Returns empty facts if no library has any.
const GradientFacts& GradientFactsOf(const Trace& trace, const Storage& storage);

// The models of one library are loaded once the program has imported `module`, or at the start if that is null.
struct LibraryModels {
  const char* module;
  void (*add)(ModelTable&);  // It throws PythonError if the installed release is not supported.
  // A report then says that this part is not compiled, and explains the error.
  const char* part = nullptr;
  std::string (*explain)(const Ref& error) = nullptr;
};

// `frontend/ops/array_libraries.cc` defines the functions below, and is the one place that lists the libraries.
ArrayLibraries MakeArrayLibraries(Trace& trace);
absl::Span<const LibraryModels> AllLibraryModels();

}  // namespace suture
