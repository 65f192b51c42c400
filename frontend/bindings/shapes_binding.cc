#include "frontend/bindings/shapes_binding.h"

#include <pybind11/stl.h>

#include <cstdint>
#include <exception>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontend/python/ref.h"
#include "ir/public_shapes/input_guards.h"
#include "ir/symbolic/decide.h"
#include "ir/symbolic/facts.h"
#include "ir/symbolic/guard_log.h"
#include "ir/symbolic/shape_record.h"

namespace suture {
namespace {

namespace py = pybind11;

// SymValue is wrapped in a class, since pybind11 would unpack a variant.
struct Symbolic {
  const SymInt& integer() const { return std::get<SymInt>(value); }
  const SymBool& truth() const { return std::get<SymBool>(value); }

  SymValue value;
};

struct SavedAssumptions {
  Assumptions assumptions;
};

using Bounds = std::pair<int64_t, int64_t>;
using Line = std::pair<std::string, std::string>;  // A line is a condition and its origin.

template <typename Values>
std::vector<Symbolic> Wrapped(const Values& values) {
  std::vector<Symbolic> wrapped;
  for (const auto& value : values) wrapped.push_back({value});
  return wrapped;
}

py::object ToNumber(const std::optional<SymValue>& constant) {
  if (!constant) return py::none();
  if (const auto* integer = std::get_if<SymInt>(&*constant)) return py::int_(integer->constant());
  if (const auto* real = std::get_if<SymFloat>(&*constant)) return py::float_(*real->AsConstant());
  return py::bool_(*std::get<SymBool>(*constant).AsConstant());
}

// Returns the innermost line outside `suture.shapes`. It runs no Python code, which could re-enter the environment.
std::string CallersLine() {
  for (Ref frame = Ref::Borrow(AsObject(PyEval_GetFrame())); frame;) {
    auto* at = reinterpret_cast<PyFrameObject*>(frame.get());
    const Ref code = Ref::Steal(AsObject(PyFrame_GetCode(at)));
    const std::string filename = ToUtf8(reinterpret_cast<PyCodeObject*>(code.get())->co_filename);
    if (!filename.ends_with("/suture/shapes.py")) return absl::StrCat(filename, ":", PyFrame_GetLineNumber(at));
    frame = Ref::Steal(AsObject(PyFrame_GetBack(at)));
  }
  return "";
}

GuardLog::Section& SectionOf(InputEnv& env, bool assertions) {
  return assertions ? env.shapes().log().assertions : env.shapes().log().guards;
}

void BindValues(py::module_& module) {
  py::class_<Symbolic>(module, "Symbolic")
      .def_static("of_int", [](int64_t value) { return Symbolic{SymInt(value)}; })
      .def_static("of_float", [](double value) { return Symbolic{SymFloat(value)}; })
      .def_static("of_bool", [](bool value) { return Symbolic{SymBool(value)}; })
      .def("kind", [](const Symbolic& self) { return self.value.index(); })
      .def("apply",
           [](const Symbolic& self, const std::string& name, const Symbolic* other) {
             return Symbolic{other != nullptr ? Apply(name, {self.value, other->value}) : Apply(name, {self.value})};
           })
      .def("implications", [](const Symbolic& self) { return Wrapped(Implications(self.truth())); })
      .def("symbols", [](const Symbolic& self) {
        std::vector<int> symbols;
        ForEachSymbol(self.value, [&](int symbol) { symbols.push_back(symbol); });
        return symbols;
      });
  [[maybe_unused]] const py::class_<SavedAssumptions> saved(module, "Assumptions");
}

void BindSymbolMaking(py::class_<InputEnv>& env) {
  using Source = const std::string&;
  using Integers = const std::vector<int64_t>&;
  env.def("add_size",
          [](InputEnv& self, Source source, int64_t size, int policy, Bounds range) {
            return Symbolic{
                self.AddSize(source, size, {static_cast<Dimension::Policy>(policy), {range.first, range.second}})};
          })
      .def("add_integer",
           [](InputEnv& self, Source source, int64_t hint, Bounds bounds, bool is_backed) {
             const Range range{bounds.first, bounds.second};
             return Symbolic{is_backed ? self.AddInteger(source, hint, range)
                                       : self.AddUnbackedInteger(source, range, hint)};
           })
      .def("add_float",
           [](InputEnv& self, Source source, double hint, bool is_backed) {
             return Symbolic{is_backed ? self.AddFloat(source, hint) : self.AddUnbackedFloat(source, hint)};
           })
      .def("add_array",
           [](InputEnv& self, Source name, Integers extents, Integers strides, int64_t offset, Integers policies) {
             std::vector<Dimension> dimensions;
             for (const int64_t policy : policies) dimensions.push_back({static_cast<Dimension::Policy>(policy)});
             const InputEnv::Layout layout = self.AddArray(name, extents, strides, offset, dimensions);
             return std::tuple(Wrapped(layout.shape), Wrapped(layout.address.strides), Symbolic{layout.address.offset});
           })
      .def("sources", [](const InputEnv& self) { return self.shapes().sources(); })
      .def("text", [](const InputEnv& self, const Symbolic& x) { return ToString(x.value, self.shapes().sources()); })
      .def("parse", [](const InputEnv& self, Source text) { return Symbolic{self.Parse(text)}; })
      .def("import_from", &InputEnv::Import)
      .def("differences", Differences);
}

void BindQuestions(py::class_<InputEnv>& env) {
  using Operand = const Symbolic&;
  env.def("is_backed", [](const InputEnv& self, Operand x) { return IsBacked(self.shapes(), x.value); })
      .def("decide_statically",
           [](const InputEnv& self, Operand x) { return DecideStatically(self.shapes(), x.truth()); })
      .def("decide",
           [](InputEnv& self, Operand x, bool obliviously) { return TryDecide(self.shapes(), x.truth(), obliviously); })
      .def("prove", [](InputEnv& self, Operand x) { return Prove(self.shapes(), x.truth()); })
      .def("expect", [](InputEnv& self, Operand x) { return Expect(self.shapes(), x.truth()); })
      .def("specialize", [](InputEnv& self, Operand x) { return ToNumber(TrySpecialize(self.shapes(), x.value)); })
      .def("hint",
           [](const InputEnv& self, Operand x) { return ToNumber(TryEvaluate(x.value, self.shapes().hints())); })
      .def("simplify", [](const InputEnv& self, Operand x) { return Symbolic{Simplify(self.shapes(), x.value)}; })
      .def("bounds",
           [](const InputEnv& self, Operand x) {
             const Range range = self.shapes().RangeOf(x.integer());
             return Bounds(range.low, range.high);
           })
      .def("replacements",
           [](const InputEnv& self) {
             std::map<int, Symbolic> replacements;
             for (const auto& [id, value] : self.shapes().facts().replacements())
               replacements.emplace(id, Symbolic{value});
             return replacements;
           })
      .def("axioms", [](const InputEnv& self) { return Wrapped(Axioms(self.shapes())); })
      .def("assume", [](InputEnv& self, Operand x) { return Assume(self.shapes(), x.truth()); })
      .def("assumptions", [](const InputEnv& self) { return SavedAssumptions{self.shapes().assumptions()}; })
      .def("restore",
           [](InputEnv& self, const SavedAssumptions& saved) { self.shapes().set_assumptions(saved.assumptions); });
}

void BindGuards(py::class_<InputEnv>& env) {
  env.def("guards",
          [](const InputEnv& self, const std::optional<std::vector<int>>& symbols) {
            std::vector<Line> lines;
            for (const GuardText& guard : ProduceGuards(self, symbols)) lines.emplace_back(guard.text, guard.origin);
            return lines;
          })
      .def("logged",
           [](InputEnv& self, bool assertions, bool ignored) {
             const GuardLog::Section& section = SectionOf(self, assertions);
             std::vector<Line> lines;
             for (const GuardLog::Entry& entry : ignored ? section.ignored : section.entries) {
               lines.emplace_back(entry.condition.ToString(self.shapes().sources()), entry.origin);
             }
             return lines;
           })
      .def("freeze", [](InputEnv& self, bool assertions) { SectionOf(self, assertions).is_frozen = true; })
      .def("swap_mode",
           [](InputEnv& self, int mode) {
             return static_cast<int>(std::exchange(self.shapes().log().guards.mode, static_cast<GuardLog::Mode>(mode)));
           })
      .def("failed_guard", FailedGuard)
      .def("bind",
           [](const InputEnv& self, const InputValues& values) {
             py::dict bound;
             for (const auto& [id, value] : BindSymbols(self, values))
               bound[py::str(self.shapes().sources()[id])] = ToNumber(value);
             return bound;
           })
      .def("evaluate", [](const InputEnv& self, const Symbolic& x, const InputValues& values) {
        return ToNumber(EvaluateFor(self, x.value, values));
      });
}

}  // namespace

void BindShapes(py::module_& module) {
  py::register_local_exception_translator(
      [](std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
        try {
          std::rethrow_exception(std::move(thrown));
        } catch (const NewGuardError& error) {
          PyErr_Format(Import("suture.shapes.NewGuardError"), "this would add the guard `%s`", error.what());
        } catch (const OperandError& error) {
          PyErr_Format(PyExc_TypeError, "%s", error.what());
        }
      });
  BindValues(module);
  py::class_<InputEnv> env(module, "ShapeEnv");
  env.def(py::init([] {
    InputEnv made;
    made.shapes().log().locate = CallersLine;
    return made;
  }));
  BindSymbolMaking(env);
  BindQuestions(env);
  BindGuards(env);
}

py::object RestoredShapeEnv(const ShapeRecord& record) {
  InputEnv env = RestoreShapes(record);
  env.shapes().log().locate = CallersLine;
  return py::cast(std::move(env));
}

}  // namespace suture
