// Decides which containers are packed (see packed_container.h), and packs them.
//
// A container is known by its *birthplace*: the instruction that made it, or the name of an older one. It starts as an
// ordinary traced object. If that will not do, its birthplace enters the plan and the region is traced again. So it is
// whenever an item turns up that the Packing does not cover. In the end each container has one layout on all paths.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "frontend/tracer/state/object.h"

namespace suture {

class Trace;
struct Packing;

struct PackingPlan {
  struct Entry {
    std::shared_ptr<const Packing> packing;  // It is null if the containers have turned out not to be packable.
    bool is_older = false;
    bool is_for_loop = false;
  };
  absl::btree_map<size_t, Entry> entries;  // The key is a hash of the birthplace.
  bool is_forbidden = false;

  bool packs_any() const;
  // Refuses the containers that have been packed for the sake of a loop. Returns whether there were any.
  bool RefuseThoseOfLoops();
};

class Packer {
 public:
  Packer(Trace& trace, PackingPlan& plan) : trace_(trace), plan_(plan) {}

  // This is called before the first instruction.
  void Start();
  size_t BirthplaceHere() const;
  bool IsPlanned(size_t birthplace) const;

  // Throws Retrace if the container is not yet in the plan, and might be packed with what it holds and `newcomers`.
  // Copying in a container that is older than the region is worth it only for a loop.
  void Ask(Object* container, const Objects& newcomers = {});
  // Asks for a container that is older than the region, if it is long or its length changes between calls.
  void AskIfLong(Object* container);
  // Returns whether the plan has the container, which adds no node.
  bool Has(Object* container);
  // Returns whether the items are no longer to be had as objects. Those of an older container that is only read are.
  bool IsOnlyPacked(Object* container);
  // This must be called before any change to a container. It may throw Retrace.
  void NoteChange(Object* container);
  // Returns null unless the plan has the container. With `only_appends`, an older list may not have its own items.
  const PackedContainer* Open(Object* container, bool only_appends = false);
  // Packs those that the plan has among the older containers that have been read, so that no loop need test for that.
  void OpenOlder();
  // Returns a new, empty container that is packed, or null if the plan refuses that.
  Object* New(PyTypeObject* type);

  // Throws Retrace unless `widen` leaves the Packing as it is. If it returns false, the birthplace is refused.
  void Widen(size_t birthplace, absl::FunctionRef<bool(Packing&)> widen);

  // Breaks the graph if IsOnlyPacked.
  void RequireUnpacked(Object* container);
  bool has_caused_break() const { return has_caused_break_; }

  // Counts the older containers that the exits must write to. A loop whose body adds one must be traced again.
  int changed_count() const { return changed_count_; }
  // Returns a bool that says whether the packed container has a copy of the items that the real one has.
  Value HoldsOlderItems(Object* container);
  // Returns whether the guards make this array by unboxing a container.
  bool IsColumn(const Object* array) const;

  // While this is set, the open loops are so short that unrolling them is tried before packing.
  bool prefers_unrolling = false;

 private:
  // An Older is a real container that the plan has.
  struct Older {
    std::shared_ptr<const PackedContainer> packed;
    Value is_loaded;  // This is an `alloc`.
    Object* object = nullptr;
    Objects columns;  // The guards make these ndarrays.
  };

  void Plan(Object* container, const Objects& newcomers, bool is_for_loop);
  size_t BirthplaceOf(Object* container);
  const Packing* PackingOf(size_t birthplace) const;
  [[noreturn]] void Refuse(size_t birthplace);
  void PackNew(Object* container);
  Older& Adopt(Object* container);
  void Load(Older& older);

  Trace& trace_;
  PackingPlan& plan_;
  absl::btree_map<size_t, std::unique_ptr<Older>> older_;
  int changed_count_ = 0;
  bool has_caused_break_ = false;
};

}  // namespace suture
