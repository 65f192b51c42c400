// Draws from a Generator or a RandomState in C, through the `bitgen_t` that lies inside the object.
//
// That layout is private, and so is the way in which a method uses its sampler. So the fields are found by their values
// in a sample object, and a subroutine is offered only once it has matched its method, draw for draw, on two twins.
#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontend/ops/library_function.h"
#include "frontend/ops/numpy/library/distributions.h"
#include "frontend/ops/numpy/library/legacy_samplers.h"
#include "frontend/ops/numpy/library/subroutines.h"

namespace suture::numpy {
namespace {

constexpr int kDrawsOfTrial = 75;  // It is odd, so that a RandomState is left with a spare normal number.

Ref SeededGenerator(PyTypeObject* cls) {
  const Ref bits = Ref::Checked(PyObject_CallFunction(Import("numpy.random.PCG64"), "i", 0));
  return Ref::Checked(PyObject_CallOneArg(AsObject(cls), bits.get()));
}

// Returns the offset of these bytes in the object, or 0.
template <typename Field>
ptrdiff_t OffsetIn(PyObject* object, const Field& field) {
  const auto* bytes = reinterpret_cast<const std::byte*>(object);
  constexpr ptrdiff_t kSize = sizeof(Field);  // NOLINT(bugprone-sizeof-expression): The field may be a pointer.
  for (ptrdiff_t offset = sizeof(PyObject); offset + kSize <= Py_TYPE(object)->tp_basicsize; offset += sizeof(void*)) {
    if (std::memcmp(bytes + offset, static_cast<const void*>(&field), kSize) == 0) return offset;
  }
  return 0;
}

// Each offset is 0 if the field has not been found.
struct GeneratorLayout {
  explicit GeneratorLayout(PyTypeObject* cls) {
    const Ref sample = SeededGenerator(cls);
    const Ref source = Ref::Steal(PyObject_GetAttrString(sample.get(), "_bit_generator"));
    const void* original =
        source ? PyCapsule_GetPointer(GetAttribute(source.get(), "capsule").get(), "BitGenerator") : nullptr;
    if (original == nullptr) {
      PyErr_Clear();
      return;
    }
    lock = OffsetIn(sample.get(), GetAttribute(source.get(), "lock").get());
    bits = OffsetIn(sample.get(), *static_cast<const bitgen_t*>(original));
    legacy_stream = OffsetIn(sample.get(), reinterpret_cast<std::byte*>(sample.get()) + bits);
    if (legacy_stream + ptrdiff_t{sizeof(legacy::Stream)} > cls->tp_basicsize) legacy_stream = 0;
  }

  ptrdiff_t lock = 0;
  ptrdiff_t bits = 0;
  ptrdiff_t legacy_stream = 0;
};

// Returns whether the subroutine gives what the method gives for these arguments, which are numbers or vectors of them,
// and leaves the same state. The last argument is named by `keywords`, unless that is null.
bool MatchesMethod(Subroutine subroutine, PyTypeObject* cls, std::string_view method, DType result,
                   const std::vector<ArrayRef>& arguments, PyObject* keywords = nullptr) {
  const Ref ours = SeededGenerator(cls);
  const Ref numpys = SeededGenerator(cls);
  subroutine.state = ours.get();
  std::vector<Ref> owners;
  std::vector<PyObject*> objects = {numpys.get()};
  std::vector<SubroutineOperand> operands;
  for (const ArrayRef& argument : arguments) {
    const bool is_number = argument.shape.empty();
    objects.push_back(owners.emplace_back(is_number ? ToPythonNumber(argument) : ToNdarray(argument)).get());
    operands.push_back({argument.data, {is_number ? 1 : argument.shape[0], 1}, {1, 0}});
  }
  ElementBytes drawn{};
  operands.push_back({drawn.data()});
  for (int i = 0; i < kDrawsOfTrial; ++i) {
    const size_t count = objects.size() - (keywords != nullptr ? 1 : 0);
    const Ref expected = Ref::Checked(PyObject_VectorcallMethod(Intern(method), objects.data(), count, keywords));
    if (!subroutine(operands.data()) || Scalar::Load(result, drawn.data()) != ToScalar(expected.get(), result))
      return false;
  }
  const auto next = [](const Ref& generator, const char* name) {
    return PyFloat_AsDouble(Ref::Checked(PyObject_CallMethod(generator.get(), name, nullptr)).get());
  };
  return next(ours, "standard_normal") == next(numpys, "standard_normal") &&
         next(ours, "random") == next(numpys, "random");
}

bool MatchesMethod(const BoundForm& bound, PyTypeObject* cls) {
  const DrawForm& form = *bound.form;
  for (size_t sample = 0; sample < Domain().samples.size(); ++sample) {
    std::vector<ElementBytes> values(form.parameters.size());
    std::vector<ArrayRef> arguments;
    for (size_t i = 0; i < values.size(); ++i) {
      const Domain& domain = form.parameters[i].domain;
      const double lead = form.must_ascend ? static_cast<double>(i) * (1 + 2 * std::abs(domain.samples[sample])) : 0;
      Scalar::FromFloat(domain.dtype, domain.samples[sample] + lead).Store(domain.dtype, values[i].data());
      arguments.push_back({domain.dtype, values[i].data()});
    }
    if (!MatchesMethod({form.draw, &bound}, cls, form.method, form.result, arguments)) return false;
  }
  return true;
}

bool MatchesChoice(const BoundForm& integers, PyTypeObject* cls) {
  double weights[] = {0.3, 0, 0.1, 0.35, 0.25};
  int64_t count = std::ssize(weights);
  const ArrayRef number{DType::kI64, &count};
  const ArrayRef vector{DType::kF64, weights, {count}, {1}};
  const Ref keywords = Ref::Checked(PyTuple_Pack(1, Intern("p")));
  return MatchesMethod({ChoiceOf(DType::kF64, false), &integers}, cls, "choice", DType::kF64, {vector}) &&
         MatchesMethod({ChoiceOf({}, true), &integers}, cls, "choice", DType::kI64, {number, vector}, keywords.get());
}

struct ProvenDraw {
  BoundForm bound;
  ptrdiff_t lock_offset;
};

std::optional<ProvenDraw> Prove(PyTypeObject* cls, std::string_view method) {
  static const std::vector<DrawForm>* forms = nullptr;
  if (forms == nullptr) forms = new std::vector(DrawForms());
  const bool is_legacy = AsObject(cls) == Import("numpy.random.RandomState");
  const std::string_view name = method != "choice" ? method : is_legacy ? "randint" : "integers";
  const auto form = std::ranges::find(*forms, name, &DrawForm::method);
  if (form == forms->end()) return std::nullopt;
  const Sampler& sampler = is_legacy ? form->of_random_state : form->of_generator;
  const GeneratorLayout layout(cls);
  const BoundForm bound{&*form, sampler.function, sampler.takes_legacy_stream ? layout.legacy_stream : layout.bits};
  if (bound.sampler == nullptr || layout.lock == 0 || layout.bits == 0 || bound.stream_offset == 0) return std::nullopt;
  if (method == "choice" ? !MatchesChoice(bound, cls) : !MatchesMethod(bound, cls)) return std::nullopt;
  return ProvenDraw{bound, layout.lock};
}

// The result is never freed.
const std::optional<ProvenDraw>& ProvenDrawOf(PyTypeObject* cls, std::string_view method) {
  static auto& known = *new std::map<std::pair<PyTypeObject*, std::string>, std::optional<ProvenDraw>>;
  const std::pair key(cls, std::string(method));
  const auto found = known.find(key);
  return found != known.end() ? found->second : known.emplace(key, Prove(cls, method)).first->second;
}

// Returns nullopt unless the arguments are numbers of the right kinds, and at most a size besides.
std::optional<std::vector<Value>> ParametersOf(LibraryCall& call, const DrawForm& form) {
  std::vector<std::string_view> names = {"self", "size", "*"};
  for (const DrawParameter& parameter : form.parameters) names.emplace_back(parameter.name);
  if (!call.HasOnly(names)) return std::nullopt;
  const auto constant = [&](DType dtype, double x) {
    return call.trace.builder().Constant(dtype, Scalar::FromFloat(dtype, x));
  };
  std::vector<Value> values;
  for (const auto& [name, domain, otherwise] : form.parameters) {
    if (std::string_view(name) == "high" && domain.dtype == DType::kI64 && call[name] == nullptr) {
      values.insert(values.begin(), constant(domain.dtype, 0));  // A single bound is the upper one.
    } else if (call.Find(name) == nullptr && otherwise) {
      values.push_back(constant(domain.dtype, *otherwise));
    } else {
      const std::optional<Value> number = call.Number(name);
      if (!number || (IsFloat(number->dtype()) && !IsFloat(domain.dtype))) return std::nullopt;
      values.push_back(Cast(*number, domain.dtype));
    }
  }
  return values;
}

void OfferChoice(LibraryCall& call, const ProvenDraw& proven) {
  if (!call.HasOnly({"self", "a", "size", "p"})) return;
  const std::optional<Value> count = call.Number("a");
  const std::optional<Value> items = count ? std::nullopt : call.Elements("a", 1);
  if (count ? !IsInteger(count->dtype()) : !items) return;
  std::vector<Value> arguments = {count ? Cast(*count, DType::kI64) : *items};
  if (call["p"] != nullptr) {
    const std::optional<Value> weights = call.Elements("p", 1);
    if (!weights || weights->dtype() != DType::kF64 || !call.IsSmall(weights->shape()[0], kMostDraws)) return;
    arguments.push_back(*weights);
  }
  const DType dtype = arguments[0].dtype();
  if (const Subroutine::Function choose = ChoiceOf(items ? std::optional(dtype) : std::nullopt, arguments.size() > 1))
    call.offer = {{choose, &proven.bound}, arguments, dtype, proven.lock_offset};
}

}  // namespace

void OfferDraw(LibraryCall& call, PyTypeObject* cls, std::string_view method, const SymInt& count) {
  if (!call.IsSmall(count, kMostDraws)) return;
  const std::optional<ProvenDraw>& proven = ProvenDrawOf(cls, method);
  if (!proven) return;
  if (method == "choice") return OfferChoice(call, *proven);
  const DrawForm& form = *proven->bound.form;
  if (std::optional<std::vector<Value>> parameters = ParametersOf(call, form))
    call.offer = {{form.draw, &proven->bound}, *std::move(parameters), form.result, proven->lock_offset};
}

}  // namespace suture::numpy
