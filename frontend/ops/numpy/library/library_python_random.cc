// Traces the steps of Python's `random` module that take bits from a generator. Its distributions are Python code
// around these, which is traced as any other is.
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/ops/numpy/library/library.h"
#include "frontend/ops/numpy/library/library_call.h"
#include "frontend/ops/numpy/library/python_generator.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {
namespace {

struct PythonRandom {
  PyObject* cls = Import("random.Random");
  PyObject* unit = Import("_random.Random.random");
  PyObject* bits = Import("_random.Random.getrandbits");
  PyObject* seed = Import("_random.Random.seed");
  PyObject* below = Find("random.Random._randbelow_with_getrandbits");
  Ref spare = Ref::Checked(PyObject_CallFunction(cls, "i", 0));  // Only examples and dry runs draw from this.
  bool has_subroutines = python_generator::MatchesCpython();
};

bool MayBeOfPythonRandom(PyObject* callee) {
  const auto is_base = [](PyTypeObject* type) {
    return type != nullptr && std::string_view(type->tp_name) == "_random.Random";
  };
  if (PyType_Check(callee)) return is_base(AsType(callee)->tp_base);
  if (Py_IS_TYPE(callee, &PyMethodDescr_Type)) return is_base(PyDescr_TYPE(callee));
  static PyObject* const below = Intern("_randbelow_with_getrandbits");
  return PyFunction_Check(callee) && reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(callee))->co_name == below;
}

// Returns null until a callee looks like one of the module's, so that a program without it need not import it.
const PythonRandom* PythonRandomFor(PyObject* callee) {
  static const PythonRandom* known = nullptr;
  if (known == nullptr && MayBeOfPythonRandom(callee)) known = new PythonRandom;
  return known;
}

// Returns whether `generator.getrandbits` is the builtin method, which a subclass or the instance may have replaced.
bool HasOwnBits(Trace& trace, Object* generator, const PythonRandom& module) {
  const auto inherits = [&](const char* name) { return Inherits(trace, generator, PyDescr_TYPE(module.bits), name); };
  if (!inherits("getrandbits") || !inherits("__getattribute__")) return false;
  Object* attributes = InstanceDict(trace, generator);
  return attributes == nullptr || DictGet(trace, attributes, trace.objects.String("getrandbits")) == nullptr;
}

// The results must fit in an i64, also where the call is left to CPython.
SubroutineOffer OfferForInteger(LibraryCall& call, bool counts_bits) {
  const std::optional<Value> n = call.Number("n");
  if (!n || (counts_bits && n->AsConstant().value_or(Scalar()).as_int() >= 64)) Decline("an int of more than 63 bits");
  if (counts_bits) Expect(call.trace, *n < 64);
  return {{counts_bits ? python_generator::DrawBits : python_generator::DrawBelow}, {*n}, DType::kI64};
}

Object* CallStep(Trace& trace, const PythonRandom& module, PyObject* step, const char* name,
                 const Arguments& arguments) {
  if (arguments.size() != (step == module.unit ? 1 : 2) || !arguments.keywords.empty() || arguments[0]->is_new ||
      !IsInstance(trace, arguments[0], PyDescr_TYPE(module.unit)))
    return nullptr;
  if (step == module.below && !HasOwnBits(trace, arguments[0], module)) return nullptr;
  return RunModel(absl::StrCat("`", name, "`"), [&] {
    LibraryCall call(trace, name, trace.objects.Constant(step), {Handle("self"), Data("n", 1)}, arguments);
    call.Find("self")->dry_run_argument = module.spare;
    call.has_effect = true;
    if (call["n"] != nullptr && TypeOf(trace, call["n"]) != &PyLong_Type) DeclineObject(trace, call["n"]);
    if (step == module.unit) call.offer = {{python_generator::DrawUnit}, {}, DType::kF64};
    if (step == module.bits || step == module.below) call.offer = OfferForInteger(call, step == module.bits);
    if (!module.has_subroutines) call.offer.reset();
    return call.Emit({});
  });
}

}  // namespace

bool IsStepOfPythonRandom(PyObject* function) {
  const PythonRandom* module = PythonRandomFor(function);
  return module != nullptr && function == module->below;
}

Object* CallPythonRandom(Trace& trace, Object* callee, const Arguments& arguments) {
  PyObject* native = callee->hint.get();
  const PythonRandom* module = PythonRandomFor(native);
  if (module == nullptr) return nullptr;
  if (native == module->cls) {
    const std::optional<Objects> seed = Match(arguments, {"x="});
    return seed ? MakeGenerator(trace, native, (*seed)[0]) : nullptr;
  }
  const std::pair<PyObject*, const char*> steps[] = {{module->unit, "random.random"},
                                                     {module->bits, "random.getrandbits"},
                                                     {module->below, "random.randrange"},
                                                     {module->seed, "random.seed"}};
  for (const auto& [step, name] : steps) {
    if (native == step) return CallStep(trace, *module, step, name, arguments);
  }
  return nullptr;
}

}  // namespace suture::numpy
