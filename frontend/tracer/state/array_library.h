// The interface through which the tracer reaches an array library, such as NumPy or PyTorch.
//
// The tracer names no library. A library adds its functions to the ModelTable, and each trace has an instance of its
// ArrayLibrary, which answers what no table can list and holds the library's own state. The default methods decline.
#pragma once

#include <any>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "frontend/bytecode/operation.h"
#include "frontend/python/strided.h"
#include "frontend/tracer/state/object.h"

namespace suture {

class ModelTable;
class Trace;
struct TracedRegion;

// A library call that has read a storage, and so will pass it a gradient. The call added the nodes in this range.
struct GradientUse {
  NodeId first_node;
  NodeId end_node;
  Objects operands;  // The call has been given these arrays, which lie in the storage.
};

// This is what a library's automatic differentiation would have recorded of a storage's present contents.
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

// An exit builds the arrays of any holder but NumPy with these functions of their library.
enum class ExitHelper : uint8_t {
  kCountWrites,    // It takes an array, and a number to add to its version.
  kCopyOfNdarray,  // It takes an ndarray, a dtype and a maker.
  kAsNdarray,      // These two convert an array, and share its memory.
  kFromNdarray,
  kView,  // These three make a view with each kind of `Sharing`.
  kDetachedView,
  kUnversionedView,
  kTrackedView,  // This makes a view that automatic differentiation follows.
};

class ArrayLibrary {
 public:
  explicit ArrayLibrary(Trace& trace) : trace_(trace) {}
  virtual ~ArrayLibrary() = default;

  // Returns whether Apply serves this type's operators. Those of other types go through their special methods.
  virtual bool HasOperatorsOf(PyTypeObject* /*type*/) const { return false; }
  // Applies an operator or protocol of operations.def to operands of which one has such a type. An operation that the
  // library cannot compile is a graph break.
  virtual Object* Apply(Operation /*operation*/, const Objects& /*operands*/) { return nullptr; }
  // Traces a direct call of a special method, such as `x.__radd__(y)`. Returns null to decline.
  virtual Object* CallSpecialMethod(Operation /*operation*/, bool /*is_reflected*/, const Objects& /*arguments*/) {
    return nullptr;
  }
  // These read and write a data attribute, such as `shape`, whose descriptor is written in C. They decline with null
  // and false.
  virtual Object* GetData(PyObject* /*descriptor*/, Object* /*instance*/, std::string_view /*name*/) { return nullptr; }
  virtual bool SetData(PyObject* /*descriptor*/, Object* /*instance*/, std::string_view /*name*/, Object* /*value*/) {
    return false;
  }
  // Models a fixed callee that the ModelTable cannot list, or returns null.
  virtual Object* CallUnlisted(Object* /*callee*/, const Arguments& /*arguments*/) { return nullptr; }
  // Creates an attribute that the library would create on first use, which would otherwise be a graph break.
  virtual void LoadLazyAttribute(PyObject* /*owner*/, PyObject* /*name*/) {}

  // Returns null if the library has recorded nothing of the storage.
  virtual const GradientFacts* FindGradientFacts(const Storage& /*storage*/) const { return nullptr; }
  // Returns the function that allocates outputs for this holder, or null if the holder is not the library's.
  virtual PyObject* MakerFor(ArrayKind /*array_kind*/) { return nullptr; }
  // These return null unless the library has holders of its own.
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
  // This is called once the region's exit has been built.
  virtual void FinishRegion(TracedRegion& /*region*/) {}

  // Flow checkpoints the library's state, which all paths share, with these two, so that it can trace a loop again.
  virtual std::any SaveState() const { return {}; }
  virtual void RestoreState(const std::any& /*state*/) {}

 protected:
  Trace& trace_;
};

// Returns the library that serves the operators of this type or object, or null.
ArrayLibrary* LibraryOf(const Trace& trace, PyTypeObject* type);
ArrayLibrary* LibraryOf(Trace& trace, Object* object);
// These ask each library in turn.
const GradientFacts& GradientFactsOf(const Trace& trace, const Storage& storage);
PyObject* MakerFor(const Trace& trace, ArrayKind array_kind);
PyObject* HelperFor(const Trace& trace, ExitHelper job);
PyObject* DTypeObject(const Trace& trace, DType dtype);

// The models of one library. They are loaded once the program has imported `module`, or at the start if that is null.
struct LibraryModels {
  const char* module;
  void (*add)(ModelTable&);  // It throws PythonError if the installed release is not supported.
  // A report then says that this part is not compiled, and explains the error.
  const char* part = nullptr;
  std::string (*explain)(const Ref& error) = nullptr;
};

// `frontend/ops/array_libraries.cc` defines these two, and is the one place that lists the libraries.
std::vector<std::unique_ptr<ArrayLibrary>> MakeArrayLibraries(Trace& trace);
absl::Span<const LibraryModels> AllLibraryModels();

}  // namespace suture
