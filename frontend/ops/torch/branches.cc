#include "frontend/ops/torch/branches.h"

#include <string>

#include "frontend/ops/torch/recorded_call.h"
#include "frontend/ops/torch/torch_library.h"
#include "frontend/python/torch_api.h"
#include "frontend/tracer/state/outside_state.h"

namespace suture::torch {
namespace {

int64_t ToInteger(Trace& trace, Object* number) { return PyLong_AsLongLong(Fix(trace, number)); }

Object* StorageNumber(Trace& trace, const Arguments& arguments) {
  const Storage& storage = *AsTensor(trace, arguments[0])->array.storage;
  return trace.objects.Int(storage.is_outside() ? -1 : static_cast<int64_t>(storage.serial));
}

Object* WritesToOlder(Trace& trace, const Arguments& arguments) {
  const int64_t first_new = ToInteger(trace, arguments[0]);
  int64_t writes = 0;
  for (const auto& [storage, facts] : StateOf(trace).gradient_facts) {
    if (storage->is_outside() || static_cast<int64_t>(storage->serial) < first_new) writes += facts.counted_writes;
  }
  return trace.objects.Int(writes);
}

}  // namespace

void AddBranchModels(ModelTable& table) {
  const auto add = [&](const std::string& name, size_t arity, auto model) {
    table.Add(TorchPrelude("branches." + name), WithArity(arity, model));
  };
  // The recorder answers questions about the memory of handles.
  const auto add_question = [&](const std::string& name, size_t arity, auto model) {
    add(name, arity, [callee = TorchPrelude("branches." + name), model](Trace& t, const Arguments& a) {
      return t.handles.are_used() ? RecordedCall(t).Record(callee, a) : model(t, a);
    });
  };
  add("is_data", 1, [](Trace& t, const Arguments& a) { return t.objects.Bool(a[0]->is_data()); });
  add("digest_of_writes", 0, [](Trace& t, const Arguments&) {
    return t.objects.Constant(Ref::Checked(PyLong_FromSize_t(DigestOfWrites(t))));
  });
  add("branches_on_data", 0, [](Trace& t, const Arguments&) { return t.objects.Int(t.budget.branches_on_data); });
  add_question("storage_count", 0, [](Trace& t, const Arguments&) {
    return t.objects.Int(static_cast<int64_t>(t.arrays().storage_count()));
  });
  add_question("storage_number", 1, StorageNumber);
  add_question("has_offset", 1, [](Trace& t, const Arguments& a) {
    return t.objects.Bool(AsTensor(t, a[0])->array.address.offset != 0);
  });
  add_question("writes_to_older", 1, WritesToOlder);
}

}  // namespace suture::torch
