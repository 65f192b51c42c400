#include "frontend/ops/handle_call.h"

#include "absl/container/inlined_vector.h"
#include "frontend/ops/library_function.h"
#include "frontend/python/containers.h"
#include "frontend/python/numpy_api.h"

namespace suture {
namespace {

void Replace(Registers& registers, Register target, Ref value) {
  const Ref old = Ref::Steal(registers[target]);
  registers.Set(target, value.release());
}

void CopyInParallel(const HandleCall& call, absl::Span<const ArrayRef> conditions, Registers& registers) {
  absl::InlinedVector<Ref, 8> values;
  for (Register source : call.operands) values.push_back(Ref::Borrow(registers[source]));
  for (size_t i = 0; i < values.size(); ++i) {
    if (Scalar::Load(DType::kBool, conditions[i].data).as_int() != 0)
      Replace(registers, call.results[i], std::move(values[i]));
  }
}

bool RunSegment(const HandleCall& call, absl::Span<const ArrayRef> operands, Registers& registers) {
  absl::InlinedVector<PyObject*, 32> arguments;
  absl::InlinedVector<Ref, 8> numbers;
  for (Register operand : call.operands) arguments.push_back(registers[operand]);
  for (int symbol : call.symbols) arguments.push_back(numbers.emplace_back(ToInt(registers.symbols()[symbol])).get());
  for (const ArrayRef& number : operands.first(call.number_names.size()))
    arguments.push_back(numbers.emplace_back(ToPythonNumber(number)).get());
  const Ref returned = Ref::Checked(PyObject_Vectorcall(call.code.get(), arguments.data(), arguments.size(), nullptr));
  if (returned.get() == Py_None) return false;
  const absl::Span<PyObject* const> items = ItemsOf(returned.get());
  for (size_t i = 0; i < call.results.size(); ++i) Replace(registers, call.results[i], Ref::Borrow(items[i]));
  for (const ArrayRef* result = operands.data() + call.number_names.size();
       PyObject * item : items.subspan(call.results.size())) {
    ToScalar(item, result->dtype).Store(result->dtype, result->data);
    ++result;
  }
  return true;
}

}  // namespace

bool RunHandleCall(const HandleCall& call, absl::Span<const ArrayRef> operands, Registers& registers) {
  if (!call.code) {
    CopyInParallel(call, operands, registers);
  } else if (!RunSegment(call, operands, registers)) {
    return false;
  }
  for (Register dead : call.dead) Replace(registers, dead, {});
  return true;
}

}  // namespace suture
