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

// A draw is *proven* once its subroutine has matched the method.
struct ProvenDraw {
  BoundForm bound;
  Loan loan;
};

// Draws from one generator by a subroutine, and from its twin by a method.
class Trial {
 public:
  Trial(PyTypeObject* cls, const ProvenDraw& draw)
      : ours_(SeededGenerator(cls)), numpys_(SeededGenerator(cls)), draw_(draw) {}

  // The arguments are numbers or vectors. `keywords` names the last of them, unless it is null.
  bool Matches(Subroutine::Function function, std::string_view method, const std::vector<ArrayRef>& arguments,
               const ArrayRef& result, PyObject* keywords = nullptr) const {
    const Subroutine subroutine{function, &draw_.bound, reinterpret_cast<std::byte*>(ours_.get()) + draw_.loan.state};
    const Ref drawn = ToNdarray(result);
    std::vector<Ref> owners;
    std::vector<PyObject*> objects = {numpys_.get()};
    std::vector<SubroutineOperand> operands;
    const auto pass = [&](void* data, const Integers& shape) {
      operands.push_back({data, {shape.empty() ? 1 : shape[0], 1}, {1, 0}});
    };
    for (const ArrayRef& argument : arguments) {
      objects.push_back(
          owners.emplace_back(argument.shape.empty() ? ToPythonNumber(argument) : ToNdarray(argument)).get());
      pass(argument.data, argument.shape);
    }
    pass(PyArray_DATA(AsNdarray(drawn.get())), result.shape);
    const size_t count = objects.size() - (keywords != nullptr ? 1 : 0);
    for (int i = 0; i < kDrawsOfTrial; ++i) {
      const Ref returned = Ref::Checked(PyObject_VectorcallMethod(Intern(method), objects.data(), count, keywords));
      const Ref expected = Ref::Checked(PyArray_FROM_O(returned.get()));
      if (!subroutine(operands.data()) || !AreSame(AsNdarray(drawn.get()), AsNdarray(expected.get()))) return false;
    }
    return Next(ours_, "standard_normal") == Next(numpys_, "standard_normal") &&
           Next(ours_, "random") == Next(numpys_, "random");
  }

 private:
  static bool AreSame(PyArrayObject* a, PyArrayObject* b) {
    return PyArray_NBYTES(a) == PyArray_NBYTES(b) &&
           std::memcmp(PyArray_DATA(a), PyArray_DATA(b), PyArray_NBYTES(a)) == 0;
  }
  static double Next(const Ref& generator, const char* method) {
    return PyFloat_AsDouble(Ref::Checked(PyObject_CallMethod(generator.get(), method, nullptr)).get());
  }

  Ref ours_;
  Ref numpys_;
  const ProvenDraw& draw_;
};

bool MatchesDistribution(const Trial& trial, const DrawForm& form) {
  for (size_t sample = 0; sample < Domain().samples.size(); ++sample) {
    std::vector<ElementBytes> values(form.parameters.size());
    std::vector<ArrayRef> arguments;
    for (size_t i = 0; i < values.size(); ++i) {
      const Domain& domain = form.parameters[i].domain;
      const double lead = form.must_ascend ? static_cast<double>(i) * (1 + 2 * std::abs(domain.samples[sample])) : 0;
      Scalar::FromFloat(domain.dtype, domain.samples[sample] + lead).Store(domain.dtype, values[i].data());
      arguments.push_back({domain.dtype, values[i].data()});
    }
    if (!trial.Matches(form.draw, form.method, arguments, {form.result})) return false;
  }
  return true;
}

// NumPy's `permutation` calls its `shuffle`, and so stands for both.
bool MatchesSelection(const Trial& trial, std::string_view method) {
  double weights[] = {0.3, 0, 0.1, 0.35, 0.25};
  int64_t count = std::ssize(weights);
  const ArrayRef number{DType::kI64, &count};
  const ArrayRef vector{DType::kF64, weights, {count}, {1}};
  if (method != "choice")
    return trial.Matches(ShuffleOf(DType::kF64, false), "permutation", {vector}, {DType::kF64, nullptr, {count}, {1}});
  const Ref keywords = Ref::Checked(PyTuple_Pack(1, Intern("p")));
  return trial.Matches(ChoiceOf(DType::kF64, false), method, {vector}, {DType::kF64}) &&
         trial.Matches(ChoiceOf({}, true), method, {number, vector}, {DType::kI64}, keywords.get());
}

std::optional<ProvenDraw> Prove(PyTypeObject* cls, std::string_view method) {
  static const std::vector<DrawForm>* forms = nullptr;
  if (forms == nullptr) forms = new std::vector(DrawForms());
  const bool is_legacy = AsObject(cls) == Import("numpy.random.RandomState");
  const bool selects = method == "choice" || method == "permutation" || method == "shuffle";
  const std::string_view name = !selects ? method : is_legacy ? "randint" : "integers";
  const auto form = std::ranges::find(*forms, name, &DrawForm::method);
  if (form == forms->end()) return std::nullopt;
  const Sampler& sampler = is_legacy ? form->of_random_state : form->of_generator;
  const GeneratorLayout layout(cls);
  const ProvenDraw draw{{&*form, sampler.function},
                        {sampler.takes_legacy_stream ? layout.legacy_stream : layout.bits, layout.lock}};
  if (sampler.function == nullptr || layout.lock == 0 || layout.bits == 0 || draw.loan.state == 0) return std::nullopt;
  const Trial trial(cls, draw);
  const bool matches = selects ? MatchesSelection(trial, method) : MatchesDistribution(trial, *form);
  return matches ? std::optional(draw) : std::nullopt;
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

// Returns a vector of items, or their number as an i64, or nullopt for any other population.
std::optional<Value> PopulationOf(LibraryCall& call) {
  const std::optional<Value> count = call.Number(call.first_parameter);
  if (!count) return call.Elements(call.first_parameter, 1);
  return IsInteger(count->dtype()) ? std::optional(Cast(*count, DType::kI64)) : std::nullopt;
}

std::optional<DType> ItemsIn(Value population) {
  return population.rank() > 0 ? std::optional(population.dtype()) : std::nullopt;
}

void OfferChoice(LibraryCall& call, const ProvenDraw& proven) {
  const std::optional<Value> population = call.HasOnly({"self", "a", "size", "p"}) ? PopulationOf(call) : std::nullopt;
  if (!population) return;
  std::vector<Value> arguments = {*population};
  if (call["p"] != nullptr) {
    const std::optional<Value> weights = call.Elements("p", 1);
    if (!weights || weights->dtype() != DType::kF64 || !call.IsSmall(weights->shape()[0], kMostDraws)) return;
    arguments.push_back(*weights);
  }
  if (const Subroutine::Function choose = ChoiceOf(ItemsIn(*population), arguments.size() > 1))
    call.offer = {{choose, &proven.bound}, arguments, population->dtype(), proven.loan};
}

void OfferShuffle(LibraryCall& call, const ProvenDraw& proven, bool is_in_place) {
  if (!call.HasOnly({"self", "x"}) || (is_in_place && TypeOf(call.trace, call.Required("x")) != &PyArray_Type)) return;
  const std::optional<Value> population = PopulationOf(call);
  if (!population || (population->rank() > 0 && !call.IsSmall(population->shape()[0], kMostDraws))) return;
  if (const Subroutine::Function shuffle = ShuffleOf(ItemsIn(*population), is_in_place))
    call.offer = {{shuffle}, std::vector(is_in_place ? 0 : 1, *population), population->dtype(), proven.loan};
}

}  // namespace

void OfferDraw(LibraryCall& call, PyTypeObject* cls, std::string_view method, const SymInt& count) {
  if (!call.IsSmall(count, kMostDraws)) return;
  const std::optional<ProvenDraw>& proven = ProvenDrawOf(cls, method);
  if (!proven) return;
  if (method == "choice") return OfferChoice(call, *proven);
  if (method == "permutation" || method == "shuffle") return OfferShuffle(call, *proven, method == "shuffle");
  const DrawForm& form = *proven->bound.form;
  if (std::optional<std::vector<Value>> parameters = ParametersOf(call, form))
    call.offer = {{form.draw, &proven->bound}, *std::move(parameters), form.result, proven->loan};
}

}  // namespace suture::numpy
