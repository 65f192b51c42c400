#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "frontend/ops/other_libraries/other_libraries.h"
#include "frontend/tracer/state/containers.h"

namespace suture::numpy {

void AddRowsOf(ModelTable& table, std::string_view module, const LibraryRows& rows) {
  for (const LibraryRow& row : rows) {
    const std::string path = absl::StrCat(std::string(module), ".", row.name);
    table.Add(path, [path, row](Trace& trace, const Arguments& arguments) -> Object* {
      const auto is_passable = [&](Object* x) {
        return PlainItems(trace, x) != nullptr || trace.values.AsArray(x) != nullptr;
      };
      Object* callee = trace.objects.Constant(Import(path));
      if (Object* folded = Models().IsPure(Import(path)) ? trace.folder.FoldCall(callee, arguments) : nullptr)
        return folded;
      // A routine of the prelude turns any other iterable into a list.
      if (Models().RoutineFor(Import(path)) != nullptr && !std::ranges::all_of(arguments.positional, is_passable))
        return nullptr;
      return RunModel(absl::StrCat("`", path, "`"), [&] {
        LibraryCall call(trace, path, callee, row.parameters, arguments);
        return call.Emit(row.rule(call));
      });
    });
  }
}

void AddMathCalls(ModelTable& table) {
  AddRowsOf(table, "math", {{"fsum", {Nested("seq")}, NoResult}, {"fma", {Data("x"), Data("y"), Data("z")}, NoResult}});
}

}  // namespace suture::numpy
