// Lets fake tensors be on a device that this build of PyTorch was made without.
//
// Indexing, `contiguous` and `to` first switch to the tensor's device, and raise if PyTorch has no *device guard* for
// its type. A CUDA build without a GPU installs one that does nothing. This does the same for a CPU build.
#pragma once

namespace suture {

// `device_type` is a `c10::DeviceType`. A type that has a guard keeps it.
void EnsureDeviceGuard(int device_type);

}  // namespace suture
