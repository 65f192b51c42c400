#include "frontend/tracer/packed/packer.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "frontend/guards/guard_recorder.h"
#include "frontend/tracer/objects/attributes.h"
#include "frontend/tracer/packed/boxing.h"
#include "frontend/tracer/state/containers.h"

namespace suture {
namespace {

constexpr Py_ssize_t kLongContainer = 64;
constexpr Py_ssize_t kShortContainer = 8;

// The guards make a new set afresh, so it is real though not older than the region.
bool IsOlder(Object* container) {
  const Set* set = container->As<Set>();
  return !container->is_new && (set == nullptr || !set->is_private);
}

bool Cover(ItemLayout& layout, Object* item) {
  std::optional<ItemLayout> wider = LayoutOf(item);
  if (wider && (wider = layout.With(*wider))) layout = *wider;
  return wider.has_value();
}

// Widens a packing to cover what the trace has put into a container that is not packed. It adds no guard.
bool CoverTraced(Packing& packing, Object* container) {
  const auto covers = [&](Object* item) { return Cover(packing.items, item); };
  if (const Sequence* sequence = container->As<Sequence>()) {
    const bool is_bounded = sequence->maxlen != nullptr && sequence->maxlen->hint.get() != Py_None;
    const auto covers_argument = [&](const Objects& call) { return call.size() < 3 || LayoutOf(call.back()); };
    return !is_bounded && std::ranges::all_of(sequence->items, covers) &&
           std::ranges::all_of(sequence->pending, covers_argument);
  }
  const Mapping* mapping = container->As<Mapping>();
  if (mapping == nullptr) return true;
  for (size_t i = 0; i < mapping->deferred.size(); i += 2) {
    if (!covers(mapping->deferred[i]) || !Cover(packing.values, mapping->deferred[i + 1])) return false;
  }
  return mapping->owner == nullptr && std::ranges::all_of(mapping->entries, [&](const Mapping::Entry& entry) {
           return entry.key == nullptr || entry.value == nullptr ||
                  (covers(entry.key) && Cover(packing.values, entry.value));
         });
}

}  // namespace

bool PackingPlan::packs_any() const {
  return !is_forbidden &&
         std::ranges::any_of(entries, [](const auto& entry) { return entry.second.packing != nullptr; });
}

bool PackingPlan::RefuseThoseOfLoops() {
  bool has_refused = false;
  for (auto& [birthplace, entry] : entries)
    has_refused |= entry.is_for_loop && std::exchange(entry.packing, nullptr) != nullptr;
  return has_refused && !is_forbidden;
}

// An older container may first be met on one path of a loop, so its state is made before any path begins.
void Packer::Start() {
  for (const auto& [birthplace, entry] : plan_.entries) {
    if (!entry.is_older || PackingOf(birthplace) == nullptr) continue;
    auto packed = std::make_shared<const PackedContainer>(trace_, birthplace, *entry.packing);
    packed->Clear();
    const Variable is_loaded(trace_.builder().Constant(DType::kBool, {}));
    older_[birthplace] = std::make_unique<Older>(Older{std::move(packed), is_loaded.memory()});
  }
}

size_t Packer::BirthplaceHere() const {
  size_t hash = 0;
  for (const TracedFrame& frame : trace_.frames) hash = absl::HashOf(hash, &frame.instruction());
  return hash;
}

size_t Packer::BirthplaceOf(Object* container) {
  if (container->birthplace == 0) container->birthplace = absl::HashOf(NameOf(trace_, container));
  return container->birthplace;
}

const Packing* Packer::PackingOf(size_t birthplace) const {
  const auto found = plan_.entries.find(birthplace);
  return found != plan_.entries.end() && !plan_.is_forbidden ? found->second.packing.get() : nullptr;
}

bool Packer::IsPlanned(size_t birthplace) const { return PackingOf(birthplace) != nullptr; }

bool Packer::Has(Object* container) {
  if (container->As<Packed>() != nullptr) return true;
  PyTypeObject* type = container->hint ? Py_TYPE(container->hint.get()) : container->type;
  return !plan_.entries.empty() && type != nullptr && FormOf(type) && IsPlanned(BirthplaceOf(container));
}

bool Packer::IsOnlyPacked(Object* container) {
  return container->As<Packed>() != nullptr ||
         (IsOlder(container) && Has(container) && PackingOf(container->birthplace)->is_changed);
}

void Packer::NoteChange(Object* container) {
  if (IsOlder(container) && Has(container))
    Widen(container->birthplace, [](Packing& packing) { return packing.is_changed = true; });
}

void Packer::Ask(Object* container, const Objects& newcomers) {
  const auto is_in_loop = [](const TracedFrame& frame) { return frame.instruction().loop >= 0; };
  if (!IsOlder(container) || trace_.is_in_loop || std::ranges::any_of(trace_.frames, is_in_loop))
    Plan(container, newcomers, IsOlder(container) || trace_.is_in_loop);
}

void Packer::Plan(Object* container, const Objects& newcomers, bool is_for_loop) {
  if (plan_.is_forbidden || prefers_unrolling || trace_.exits.stands_alone() || container->is_constant()) return;
  PyTypeObject* type = container->hint ? Py_TYPE(container->hint.get()) : container->type;
  const std::optional<Packing::Form> form = type != nullptr ? FormOf(type) : std::nullopt;
  if (!form || plan_.entries.contains(BirthplaceOf(container))) return;
  Packing packing{*form};
  if (!CoverTraced(packing, container) || (container->hint && !CoverContents(packing, container->hint.get())) ||
      !std::ranges::all_of(newcomers, [&](Object* item) { return Cover(packing.items, item); }))
    return;
  plan_.entries[container->birthplace] = {std::make_shared<const Packing>(packing), IsOlder(container), is_for_loop};
  throw Retrace{};
}

void Packer::AskIfLong(Object* container) {
  if (container->is_new || !PyList_CheckExact(container->hint.get())) return;
  const Py_ssize_t length = PyList_GET_SIZE(container->hint.get());
  if (length <= kShortContainer || trace_.budget.tensor_calls > 0 ||
      !LayoutOf(PyList_GET_ITEM(container->hint.get(), 0)))
    return;
  if (length > kLongContainer ||
      trace_.recorder().profile().Changes(absl::StrCat("the items of ", NameOf(trace_, container)), length, false))
    Plan(container, {}, false);
}

void Packer::Refuse(size_t birthplace) {
  plan_.entries[birthplace].packing = nullptr;
  throw Retrace{};
}

void Packer::Widen(size_t birthplace, absl::FunctionRef<bool(Packing&)> widen) {
  Packing wider = *PackingOf(birthplace);
  if (!widen(wider) || ((wider.is_ordered || wider.has_keys()) && !wider.items.IsComparable())) Refuse(birthplace);
  if (wider == *PackingOf(birthplace)) return;
  plan_.entries[birthplace].packing = std::make_shared<const Packing>(wider);
  throw Retrace{};
}

Object* Packer::New(PyTypeObject* type) {
  const size_t birthplace = BirthplaceHere();
  if (plan_.is_forbidden || trace_.exits.stands_alone()) return nullptr;
  if (!plan_.entries.contains(birthplace))
    plan_.entries[birthplace].packing = std::make_shared<const Packing>(Packing{*FormOf(type)});
  if (!IsPlanned(birthplace)) return nullptr;
  auto packed = std::make_shared<const PackedContainer>(trace_, birthplace, *PackingOf(birthplace));
  packed->Clear();
  packed->Assign({}, {});
  return trace_.objects.New(type, Packed{std::move(packed)});
}

void Packer::PackNew(Object* container) {
  const size_t birthplace = container->birthplace;
  Widen(birthplace,
        [&](Packing& packing) { return packing.form == FormOf(container->type) && CoverTraced(packing, container); });
  const Packing& packing = *PackingOf(birthplace);
  std::vector<Row> items;
  std::vector<Row> values;
  const Objects contents = packing.has_keys() ? DictContents(trace_, container) : container->As<Sequence>()->items;
  for (size_t i = 0; i < contents.size(); ++i) {
    const bool is_value = packing.has_keys() && i % 2 == 1;
    (is_value ? values : items).push_back(ToRow(trace_, is_value ? packing.values : packing.items, contents[i]));
    if (!is_value && (packing.is_ordered || packing.has_keys())) RequireNoNan(trace_, packing.items, items.back());
  }
  auto packed = std::make_shared<const PackedContainer>(trace_, birthplace, packing);
  packed->Clear();
  packed->Assign(items, values);
  container->payload = Packed{std::move(packed)};
}

Packer::Older& Packer::Adopt(Object* container) {
  const size_t birthplace = container->birthplace;
  // Two containers that the guards compute can have one name.
  if (!older_.contains(birthplace) ||
      (older_[birthplace]->object != nullptr && older_[birthplace]->object != container))
    Refuse(birthplace);
  Older& older = *older_[birthplace];
  if (std::exchange(older.object, container) != nullptr) return older;
  const Packing& packing = older.packed->packing();
  if (TypeOf(trace_, container) == DequeType() && !IsNone(trace_, MaxlenOf(trace_, container))) Refuse(birthplace);
  if (packing.is_read) {
    Object* columns = trace_.reads.ReadOptional(UnboxContainer, {container, trace_.objects.Constant(Describe(packing))},
                                                "the columns of $0");
    if (columns == nullptr) Refuse(birthplace);
    older.columns = ItemsOf(trace_, columns);
  }
  if (packing.is_changed) {
    container->payload = Packed{older.packed, true};
    ++changed_count_;
  }
  // The guards must tell it from the containers that are changed.
  container->slots_were_read = true;
  return older;
}

void Packer::Load(Older& older) {
  const PackedContainer& packed = *older.packed;
  if (!packed.packing().is_read || std::ranges::count(trace_.path.loaded, older.object) != 0) return;
  const size_t width = packed.packing().items.ColumnTypes().size();
  Row items;
  Row values;
  for (Object* column : older.columns)
    (items.size() < width ? items : values).push_back(trace_.arrays().Read(trace_.values.AsArray(column)->array));
  if (packed.packing().is_ordered || packed.packing().has_keys()) RequireNoNan(trace_, packed.packing().items, items);
  const bool is_empty = items.empty() || ElementCount(items[0].shape()) == 0;
  const Value was_loaded = suture::Load(older.is_loaded, {}, {});
  If(~was_loaded, [&] {
    packed.Assign(is_empty ? std::vector<Row>() : std::vector<Row>{items}, {values});
    Store(older.is_loaded, {}, ~was_loaded);
  });
  trace_.path.loaded.push_back(older.object);
}

const PackedContainer* Packer::Open(Object* container, bool only_appends) {
  if (!Has(container)) return nullptr;
  if (container->is_new) {
    if (container->As<Packed>() == nullptr) PackNew(container);
    return container->As<Packed>()->container.get();
  }
  Widen(container->birthplace, [&](Packing& packing) {
    packing.is_read |= !only_appends;
    return true;
  });
  Older& older = Adopt(container);
  Load(older);
  return older.packed.get();
}

void Packer::OpenOlder() {
  for (Object* real : older_.empty() ? Objects() : trace_.objects.real()) {
    if (Has(real)) Load(Adopt(real));
  }
}

void Packer::RequireUnpacked(Object* container) {
  if (!IsOnlyPacked(container)) return;
  has_caused_break_ = true;
  BreakGraph(BreakKind::kPythonOperation, absl::StrCat("this use of a `", TypeOf(trace_, container)->tp_name,
                                                       "` whose items a loop or the data decides"));
}

Value Packer::HoldsOlderItems(Object* container) {
  return container->is_new ? trace_.builder().Constant(DType::kBool, {})
                           : suture::Load(older_[container->birthplace]->is_loaded, {}, {});
}

bool Packer::IsColumn(const Object* array) const {
  return std::ranges::any_of(older_,
                             [&](const auto& each) { return std::ranges::count(each.second->columns, array) != 0; });
}

}  // namespace suture
