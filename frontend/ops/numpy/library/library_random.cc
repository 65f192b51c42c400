// Traces random draws. The region draws from the program's own generator, so the stream equals the uncompiled one.
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontend/interpreter/natives.h"
#include "frontend/ops/numpy/library/library_call.h"
#include "frontend/ops/numpy/library/subroutines.h"

namespace suture::numpy {
namespace {

Shape SizeOr(LibraryCall& call, const Shape& otherwise) {
  return call["size"] != nullptr ? ToShape(call.trace, call["size"]) : otherwise;
}

// A distribution draws one number for each element of `size=`, or else of the broadcast parameters.
Shapes Distribution(LibraryCall& call) {
  if (call["out"] != nullptr) return {call.ShapeOf("out")};
  if (call["size"] != nullptr) return {SizeOr(call, {})};
  Shape shape;
  for (const LibraryCall::Argument& argument : call.arguments) {
    if (argument.parameter.role == Parameter::Role::kData && Given(call.trace, argument.value))
      shape = Broadcasted(call, shape, call.ShapeOf(argument.parameter.name));
  }
  return {shape};
}

// Only a Generator's method has `out=`.
Shapes IntoOut(LibraryCall& call) {
  call.takes_out = call.name.starts_with("Generator") && call["size"] != nullptr;
  return Distribution(call);
}

Shapes Dimensions(LibraryCall& call) {
  Objects extents;
  for (const LibraryCall::Argument& argument : call.arguments) {
    if (argument.parameter.name == "*") extents.push_back(argument.value);
  }
  return {ToShape(call.trace, call.trace.objects.Tuple(extents))};
}

// Each sample has the shape of the first parameter.
Shapes Vectors(LibraryCall& call) { return {Joined(SizeOr(call, {}), LikeFirst(call)[0])}; }

// NumPy checks the covariance after it has drawn.
Shapes MultivariateNormal(LibraryCall& call) {
  call.fails_late = true;
  if (LibraryCall::Argument* size = call.Find("size")) size->dry_run_argument = Ref::Borrow(Py_None);
  return Vectors(call);
}

Shapes Multinomial(LibraryCall& call) {
  const Shape shares = call.ShapeOf("pvals");
  const Shape batch = Leading(shares, 1);
  return {Joined(SizeOr(call, Broadcasted(call, call.ShapeOf("n"), batch)), {shares.back()})};
}

// The first parameter is an array, or the length of a range.
Shape Population(LibraryCall& call) {
  Shape shape = LikeFirst(call)[0];
  if (!shape.empty()) return shape;
  call.Find(call.first_parameter)->parameter.role = Parameter::Role::kSizes;
  return {ToExtent(call.trace, call.Required(call.first_parameter))};
}

Shapes Choice(LibraryCall& call) {
  const Shape a = Population(call);
  const auto axis = a.begin() + NormalizeAxis(call.Int("axis", 0), Rank(a));
  return {Joined(Joined({a.begin(), axis}, SizeOr(call, {})), {axis + 1, a.end()})};
}

Shapes Permutation(LibraryCall& call) { return {Population(call)}; }

// Without an axis the elements are shuffled in memory order, which only `out=` passes on exactly.
Shapes Shuffled(LibraryCall& call) {
  Shapes shapes = LikeFirst(call);
  if (call["axis"] == nullptr && Rank(shapes[0]) > 1 && call.Find("out") != nullptr) Decline("`out=` and no axis");
  call.takes_out = true;
  return shapes;
}

// A sequence is declined, since a bit generator may keep a reference to its seed.
Shapes Seed(LibraryCall& call) {
  if (call["seed"] != nullptr && !call.ShapeOf("seed").empty()) Decline("a sequence");
  return {};
}

// Lists the methods of Generator and RandomState, without `self`. Each class has most of them.
LibraryRows RandomRows() {
  const Parameter size = Sizes("size");
  const std::vector<Parameter> located = {Data("loc"), Data("scale"), size};
  const std::vector<Parameter> bounded = {Data("low", 1), Data("high", 2), size};
  return {
      {"seed", {Data("seed")}, Seed},
      {"rand", {Sizes("*")}, Dimensions},
      {"randn", {Sizes("*")}, Dimensions},
      {"random", {size, "dtype", Out()}, IntoOut},
      {"random_sample", {size}, Distribution},
      {"integers", bounded, Distribution},
      {"randint", bounded, Distribution},
      {"uniform", bounded, Distribution},
      {"choice", {Data("a"), size, Data("replace", 1), Identity("p"), "axis"}, Choice},
      {"shuffle", {Updated("x")}, NoResult},
      {"permutation", {Data("x")}, Permutation},
      {"permuted", {Data("x"), "axis", Out()}, Shuffled},
      {"standard_cauchy", {size}, Distribution},
      {"standard_exponential", {size, "dtype", "method", Out()}, IntoOut},
      {"standard_gamma", {Data("shape"), size, "dtype", Out()}, IntoOut},
      {"standard_normal", {size, "dtype", Out()}, IntoOut},
      {"standard_t", {Data("df"), size}, Distribution},
      {"beta", {Data("a"), Data("b"), size}, Distribution},
      {"binomial", {Data("n"), Data("p", 1), size}, Distribution},
      {"chisquare", {Data("df"), size}, Distribution},
      {"exponential", {Data("scale"), size}, Distribution},
      {"f", {Data("dfnum"), Data("dfden"), size}, Distribution},
      {"gamma", {Data("shape"), Data("scale"), size}, Distribution},
      {"geometric", {Data("p", 1), size}, Distribution},
      {"gumbel", located, Distribution},
      {"hypergeometric", {Data("ngood"), Data("nbad"), Data("nsample", 1), size}, Distribution},
      {"laplace", located, Distribution},
      {"logistic", located, Distribution},
      {"lognormal", {Data("mean"), Data("sigma"), size}, Distribution},
      {"logseries", {Data("p", 0.5), size}, Distribution},
      {"negative_binomial", {Data("n"), Data("p", 1), size}, Distribution},
      {"noncentral_chisquare", {Data("df"), Data("nonc"), size}, Distribution},
      {"noncentral_f", {Data("dfnum"), Data("dfden"), Data("nonc"), size}, Distribution},
      {"normal", located, Distribution},
      {"pareto", {Data("a"), size}, Distribution},
      {"poisson", {Data("lam"), size}, Distribution},
      {"power", {Data("a"), size}, Distribution},
      {"rayleigh", {Data("scale"), size}, Distribution},
      {"triangular", {Data("left", 0), Data("mode", 1), Data("right", 1), size}, Distribution},
      {"vonmises", {Data("mu"), Data("kappa"), size}, Distribution},
      {"wald", {Data("mean"), Data("scale"), size}, Distribution},
      {"weibull", {Data("a"), size}, Distribution},
      {"zipf", {Data("a", 2), size}, Distribution},
      {"dirichlet", {Data("alpha"), size}, Vectors},
      {"multinomial", {Data("n"), Identity("pvals"), size}, Multinomial},
      {"multivariate_hypergeometric", {Data("colors"), Data("nsample"), size}, Vectors},
      {"multivariate_normal", {Data("mean"), Identity("cov"), size}, MultivariateNormal},
  };
}

// `cls` is null unless the call is of a method.
Object* Draw(LibraryCall call, const LibraryRow& row, PyTypeObject* cls = nullptr) {
  call.has_effect = true;
  call.first_parameter = row.parameters[0].name;
  return RunModel(absl::StrCat("`", call.name, "`"), [&] {
    const Shapes shapes = row.rule(call);
    if (cls != nullptr) OfferDraw(call, cls, row.name, shapes.empty() ? 1 : ElementCount(shapes[0]));
    return call.Emit(shapes);
  });
}

// `spare` is a generator of the class that only examples and dry runs draw from.
void AddMethod(ModelTable& table, const char* cls, const Ref& spare, const LibraryRow& row) {
  PyObject* method = Find(absl::StrCat("numpy.random.", cls, ".", row.name));
  if (method == nullptr) return;
  std::vector<Parameter> parameters = row.parameters;
  parameters.insert(parameters.begin(), Handle("self"));
  table.Add(method, [=](Trace& trace, const Arguments& arguments) -> Object* {
    // A subclass may override the methods that this one calls.
    if (arguments.size() == 0 || TypeOf(trace, arguments[0]) != Py_TYPE(spare.get())) return nullptr;
    const bool is_global = arguments[0]->hint.get() == Import("numpy.random.mtrand._rand");
    LibraryCall call(trace, absl::StrCat(is_global ? "np.random" : cls, ".", row.name), trace.objects.Constant(method),
                     parameters, arguments);
    call.Find("self")->dry_run_argument = spare;
    return Draw(std::move(call), row, Py_TYPE(spare.get()));
  });
}

// Most functions of the module are bound methods, but a few only call one.
void AddFunction(ModelTable& table, const char* name, const Ref& spare, const LibraryRow& row) {
  PyObject* function = Find(absl::StrCat("numpy.random.", name));
  if (function == nullptr) return;
  table.Add(function, [=](Trace& trace, const Arguments& arguments) {
    LibraryCall call(trace, absl::StrCat("np.random.", name), trace.objects.Constant(function), row.parameters,
                     arguments);
    call.arguments[0].dry_run_argument = GetAttribute(spare.get(), row.name);
    return Draw(std::move(call), row);
  });
}

void AddMaker(ModelTable& table, const char* name) {
  PyObject* maker = Import(absl::StrCat("numpy.random.", name));
  table.Add(maker, [=](Trace& trace, const Arguments& arguments) -> Object* {
    const std::optional<Objects> matched = Match(arguments, {"seed="});
    if (!matched) return nullptr;
    Object* seed = (*matched)[0];
    if (seed != nullptr && maker == Import("numpy.random.default_rng") &&
        AsObject(TypeOf(trace, seed)) == Import("numpy.random.Generator"))
      return seed;
    return MakeGenerator(trace, maker, seed);
  });
}

const ModelTable& RandomModels() {
  static const ModelTable* filled = nullptr;
  if (filled != nullptr) return *filled;
  // Filling it may release the GIL, and another thread then makes its own.
  auto table = std::make_unique<ModelTable>();
  const Ref modern = Ref::Checked(PyObject_CallFunction(Import("numpy.random.default_rng"), "i", 0));
  const Ref legacy = Ref::Checked(PyObject_CallFunction(Import("numpy.random.RandomState"), "i", 0));
  const std::pair<const char*, std::string_view> forwarders[] = {
      {"seed", "seed"}, {"ranf", "random_sample"}, {"sample", "random_sample"}};
  for (const LibraryRow& row : RandomRows()) {
    AddMethod(*table, "Generator", modern, row);
    AddMethod(*table, "RandomState", legacy, row);
    for (const auto& [function, method] : forwarders) {
      if (method == row.name) AddFunction(*table, function, legacy, row);
    }
  }
  AddMaker(*table, "default_rng");
  AddMaker(*table, "RandomState");
  if (filled == nullptr) filled = table.release();
  return *filled;
}

}  // namespace

Object* MakeGenerator(Trace& trace, PyObject* maker, Object* seed) {
  if (trace.is_forked) return nullptr;
  if ((seed = trace.folder.Realize(seed != nullptr ? seed : trace.objects.None(), true)) == nullptr) return nullptr;
  Object* generator = trace.reads.Perform(NativeOf(Operation::kCall), {trace.objects.Constant(maker), seed}, "$0($1)");
  generator->is_derived = true;
  return generator;
}

Object* CallRandom(Trace& trace, Object* callee, const Arguments& arguments) {
  if (PyDict_GetItemString(PyModule_GetDict(Import("numpy")), "random") == nullptr) return nullptr;
  const Model* model = RandomModels().Find(callee->hint.get());
  return model != nullptr ? (*model)(trace, arguments) : nullptr;
}

}  // namespace suture::numpy
