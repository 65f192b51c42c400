#include "frontend/ops/numpy/warning_origins.h"

#include <algorithm>

#include "frontend/ops/warning_watch.h"
#include "frontend/python/containers.h"
#include "frontend/python/numpy_api.h"
#include "frontend/python/prelude.h"

namespace suture::numpy {
namespace {

constexpr int64_t kLongestExtent = 4;
constexpr int kHighestRank = 6;
constexpr int kMostParts = 64;

// Describes arguments as `warning_origins.py` takes them. It adds no guard, since no result depends on the answer.
class Example {
 public:
  explicit Example(Trace& trace) : trace_(trace) {}

  // This is false if there is no array to fill, or an argument might run code or is too large.
  bool is_usable() const { return has_array_ && is_whole_; }

  Ref Of(Object* object) {
    if (++parts_ > kMostParts) return GiveUp();
    if (const ArrayValue* value = object->As<ArrayValue>()) return Of(value->array);
    if (const Sequence* sequence = object->As<Sequence>()) return Of(sequence->items);
    if (object->type == &PyFloat_Type && !object->is_fixed) return Blank(DType::kF64, Py_None);
    return object->hint ? Of(object->hint.get()) : GiveUp();
  }
  Ref Of(const Objects& objects) {
    return TupleOf(objects, [&](Object* object) { return Of(object); });
  }

 private:
  Ref Of(const Array& array) {
    if (array.rank() > kHighestRank) return GiveUp();
    has_array_ = true;
    const Ref shape = TupleOf(array.shape, [&](const SymInt& extent) {
      return ToInt(std::min(extent.TryEvaluate(trace_.shapes().hints()).value_or(kLongestExtent), kLongestExtent));
    });
    return Blank(array.dtype(), shape.get());
  }
  static Ref Blank(DType dtype, PyObject* shape) {
    return Ref::Checked(PyObject_CallFunctionObjArgs(Prelude("arrays.warning_origins.Blank"), AsObject(DescrOf(dtype)),
                                                     shape, nullptr));
  }
  Ref Of(PyObject* value) {
    if (++parts_ > kMostParts) return GiveUp();
    // An int that is too large for an axis may be a size.
    if (int overflow = 0;
        PyLong_CheckExact(value) && (PyLong_AsLongAndOverflow(value, &overflow) > kHighestRank || overflow != 0))
      return ToInt(kLongestExtent);
    if (PyTuple_CheckExact(value)) return TupleOf(ItemsOf(value), [&](PyObject* item) { return Of(item); });
    const bool is_plain = value == Py_None || PyBool_Check(value) || PyLong_CheckExact(value) ||
                          PyFloat_CheckExact(value) || PyUnicode_CheckExact(value) || PyArray_DescrCheck(value) ||
                          (PyType_CheckExact(value) && PyType_HasFeature(AsType(value), Py_TPFLAGS_IMMUTABLETYPE));
    return is_plain ? Ref::Borrow(value) : GiveUp();
  }
  Ref GiveUp() {
    is_whole_ = false;
    return Ref::Borrow(Py_None);
  }

  Trace& trace_;
  int parts_ = 0;
  bool has_array_ = false;
  bool is_whole_ = true;
};

// NumPy's code and globals are never freed.
RuntimeWarning ToWarning(PyObject* origin) {
  const absl::Span<PyObject* const> fields = ItemsOf(origin);
  if (fields[1] == Py_None) return {ToUtf8(fields[0])};
  return {ToUtf8(fields[0]), fields[1], static_cast<int>(PyLong_AsLong(fields[2])), fields[3]};
}

}  // namespace

void FindOrigins(Trace& trace, WarningSite& site) {
  ModelledCall& call = trace.warnings.modelled_call;
  if (call.step != trace.UserStep()) return;
  std::vector<SourceSpan>& spans = call.places[site.operation];
  spans.push_back(trace.frames.back().instruction().span);
  Example example(trace);
  const Ref positional = example.Of(call.arguments.positional);
  const Ref keywords = TupleOf(call.arguments.keywords, [&](const Arguments::Keyword& keyword) {
    return example.Of(Objects{keyword.name, keyword.value});
  });
  if (!example.is_usable()) return;
  const WarningWatch silence;
  const Ref places = TupleOf(spans, [](const SourceSpan& span) {
    return Ref::Checked(Py_BuildValue("iii", span.line, span.column, span.end_column));
  });
  const Ref origins =
      Ref::Checked(PyObject_CallFunction(Prelude("arrays.warning_origins.find"), "OOOsO", call.function,
                                         positional.get(), keywords.get(), site.operation.c_str(), places.get()));
  if (origins.get() == Py_None) {
    site.errors.possible = 0;
    return;
  }
  for (int error = 0; error < kFloatErrorCount; ++error) {
    if (PyObject* origin = ItemsOf(origins.get())[error]; origin != Py_None) site.origins[error] = ToWarning(origin);
  }
}

}  // namespace suture::numpy
