// Declares what the files of this folder need from each other. Each adds its models, and a few share an operation.
#pragma once

#include "frontend/ops/numpy/ufuncs.h"

namespace suture::numpy {

// conversion.cc
void AddConversions(ModelTable& table);
Operand Copy(Trace& trace, const Operand& x, DType dtype, Order order);
// Prepends axes of extent 1 until `x` has `rank` axes.
Operand WithRank(const Operand& x, int rank);

// creation.cc
void AddCreation(ModelTable& table);

// diagonals.cc
void AddDiagonals(ModelTable& table);

// einsum.cc
void AddEinsum(ModelTable& table);

// elementwise.cc
void AddElementwise(ModelTable& table);
Operand Where(Trace& trace, const Operand& condition, const Operand& yes, const Operand& no);

// indexing.cc
void AddIndexing(ModelTable& table);
Object* GetItem(Trace& trace, Object* array, Object* index);
void SetItem(Trace& trace, Object* array, Object* index, Object* value);
// Traces `np.copyto` without `where=`.
void CopyTo(Trace& trace, const Operand& target, const Operand& source, NPY_CASTING casting);

// index_arrays.cc
void AddIndexArrays(ModelTable& table);
Object* NonzeroModel(Trace& trace, const Arguments& arguments);

// joining.cc
void AddJoining(ModelTable& table);

// padding.cc
void AddPadding(ModelTable& table);

// parts.cc
void AddParts(ModelTable& table);
// Returns `.real` or `.imag` of any operand.
Object* PartOf(Trace& trace, Object* object, Part part);

// products.cc
void AddProducts(ModelTable& table);
Operand Matmul(Trace& trace, const Operand& a, const Operand& b);
// Traces `a @= b` for an array `a`.
Object* MatmulInPlace(Trace& trace, Object* a, Object* b);

// queries.cc
void AddQueries(ModelTable& table);
Object* ShapeTuple(Trace& trace, const Shape& shape);

// reductions.cc
void AddReductions(ModelTable& table);
Object* ReduceWithUfunc(Trace& trace, std::string_view ufunc, const Arguments& arguments);

// repeating.cc
void AddRepeating(ModelTable& table);

// reshaping.cc
void AddReshaping(ModelTable& table);
// Reshape, CopyReshaped and Flattened count the elements in row-major order.
Operand Reshape(Trace& trace, const Operand& x, const Shape& shape);
Operand CopyReshaped(Trace& trace, const Operand& x, const Shape& shape);
inline Operand Flattened(Trace& trace, const Operand& x) { return Reshape(trace, x, {ElementCount(x.shape())}); }
Operand Transposed(const Operand& x);
Operand SwapAxes(const Operand& x, int a, int b);
Operand AtLeast(const Operand& x, int rank);

// routines.cc
void AddRoutineIntrinsics(ModelTable& table);

// scans.cc
void AddScans(ModelTable& table);

// scattering.cc
void AddScattering(ModelTable& table);
Object* UfuncAt(Trace& trace, std::string_view ufunc, int arity, const Arguments& arguments);

// taking.cc
void AddTaking(ModelTable& table);
// Traces `np.repeat` with a separate count for each index along `axis`.
Operand RepeatEach(Trace& trace, const Operand& x, Object* counts, int axis);

}  // namespace suture::numpy
