// suture-opt: reads a graph or a schedule, runs the named passes on it, and prints the result.

#include <algorithm>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "passes/pipeline.h"

namespace suture {
namespace {

std::string Usage() {
  std::string text =
      "usage: suture-opt [--PASS]... [--passes=PASS,...] [--all] [--print-each] [FILE]\n"
      "Reads a graph or a schedule from FILE or standard input, runs the passes in the order given, and prints the "
      "result.\n"
      "passes:";
  for (const Pass& pass : Pipeline()) absl::StrAppend(&text, " ", std::string(pass.name));
  return text + "\n";
}

int Fail(const std::string& message, int code) {
  std::cerr << "suture-opt: " << message << "\n";
  return code;
}

int Main(const std::vector<std::string>& arguments) {
  std::vector<Pass> passes;
  std::string path = "-";
  PassLog log;
  for (const std::string& argument : arguments) {
    if (argument == "--help" || argument == "-h") {
      std::cout << Usage();
      return 0;
    }
    if (argument == "--all") {
      passes.insert(passes.end(), Pipeline().begin(), Pipeline().end());
    } else if (argument == "--print-each") {
      log = [](const std::string& text) { std::cerr << text; };
    } else if (argument.starts_with("--")) {
      const std::string list = argument.substr(argument.starts_with("--passes=") ? argument.find('=') + 1 : 2);
      for (const std::string& name : std::vector<std::string>(absl::StrSplit(list, ',', absl::SkipEmpty()))) {
        const absl::Span<const Pass> all = Pipeline();
        const auto* pass = std::ranges::find(all, name, &Pass::name);
        if (pass == all.end()) return Fail(absl::StrCat("there is no pass `", name, "`\n", Usage()), 2);
        passes.push_back(*pass);
      }
    } else if (path == "-") {
      path = argument;
    } else {
      return Fail(absl::StrCat("only one file can be read\n", Usage()), 2);
    }
  }

  std::ifstream file;
  if (path != "-") file.open(path, std::ios::binary);
  if (!file) return Fail(absl::StrCat("cannot open ", path), 2);
  std::ostringstream text;
  text << (path == "-" ? std::cin.rdbuf() : file.rdbuf());
  absl::StatusOr<Module> module = ParseModule(text.str());
  if (!module.ok()) return Fail(absl::StrCat(path == "-" ? "<stdin>" : path, ": ", module.status().message()), 1);

  if (const absl::Status status = RunPasses(passes, *module, log); !status.ok())
    return Fail(std::string(status.message()), 1);
  std::cout << module->ToString();
  return 0;
}

}  // namespace
}  // namespace suture

int main(int argc, char** argv) { return suture::Main({argv + 1, argv + argc}); }
