#include "frontend/python/device_guards.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace suture {
namespace {

constexpr int kMetaDeviceType = 14;
constexpr int kDeviceTypes = 21;
constexpr size_t kMostVirtualFunctions = 48;

struct Device {
  int8_t type;
  int8_t index;
};

// This passes for a `c10::impl::DeviceGuardImplInterface`. It has the virtual functions of the guard of `meta`, which
// do nothing, but for the first three, which name a device: `type`, `exchangeDevice` and `getDevice`.
struct IdleDeviceGuard {
  void* const* virtual_table;
  std::array<void*, kMostVirtualFunctions> functions;
  int8_t type;
};

int8_t DeviceTypeOf(const IdleDeviceGuard* guard) { return guard->type; }
Device FirstDeviceOf(const IdleDeviceGuard* guard) { return {guard->type, 0}; }

}  // namespace

void EnsureDeviceGuard(int device_type) {
  void* library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
  auto** guards = static_cast<const IdleDeviceGuard**>(dlsym(library, "_ZN3c104impl26device_guard_impl_registryE"));
  if (guards == nullptr || device_type < 0 || device_type >= kDeviceTypes || guards[device_type] != nullptr ||
      guards[kMetaDeviceType] == nullptr)
    return;
  auto* guard = new IdleDeviceGuard{.type = static_cast<int8_t>(device_type)};  // PyTorch never frees a guard.
  std::copy_n(guards[kMetaDeviceType]->virtual_table, kMostVirtualFunctions, guard->functions.begin());
  guard->functions[0] = reinterpret_cast<void*>(DeviceTypeOf);
  guard->functions[1] = guard->functions[2] = reinterpret_cast<void*>(FirstDeviceOf);
  guard->virtual_table = guard->functions.data();
  guards[device_type] = guard;
}

}  // namespace suture
