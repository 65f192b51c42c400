// Reads and writes the contents of traced tuples, lists, deques, dicts and cells.
//
// A real container is read lazily, so that only what is used is guarded. Writes to it are buffered until the exit.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// Returns null unless the object is a tuple, list or deque, or an instance of a subclass.
Sequence* AsSequence(Trace& trace, Object* object);
// Neither SequenceLength nor SequenceItem guards the length of a real sequence. An index out of range is thrown as
// Raised.
Object* SequenceLength(Trace& trace, Object* sequence);
Object* SequenceItem(Trace& trace, Object* sequence, Object* index);
// Returns all items of a sequence, which guards the length of a real one.
Objects& ItemsOf(Trace& trace, Object* sequence);
// Both want the type to be exactly tuple or list. Otherwise PlainItems returns null.
bool IsTupleOrList(Trace& trace, Object* object);
const Objects* PlainItems(Trace& trace, Object* object);
// Returns the start, stop and step of a slice, or nullopt for any other object.
std::optional<Objects> SliceParts(Trace& trace, Object* object);
Object* NewSlice(Trace& trace, Object* start, Object* stop, Object* step);
// Notes that `method` has changed the sequence that is its first argument.
void NoteChange(Trace& trace, PyObject* method, const Objects& arguments, std::optional<int64_t> growth);
// Notes that the region drops the item which a real sequence had at `index` on entry (see drops.h).
void NoteDropOfItem(Trace& trace, Object* sequence, Object* index, Object* successor);
// Notes the drop of each of `items` that the sequence had on entry and no longer holds.
void NoteDropOfItems(Trace& trace, Object* sequence, const Objects& items);
void ListAppend(Trace& trace, Object* list, Object* item);

Object* NewDict(Trace& trace);
// Returns null unless the object is a dict or an instance of a subclass.
Mapping* AsMapping(Trace& trace, Object* object);
// Returns null if the key is absent.
Object* DictGet(Trace& trace, Object* dict, Object* key);
// A null value removes the key.
void DictSet(Trace& trace, Object* dict, Object* key, Object* value);
// Guards all the keys of a real dict, after which its entries are in order.
Mapping& CompleteMapping(Trace& trace, Object* dict);
// Returns the keys and values in one list, each key followed by its value.
Objects DictContents(Trace& trace, Object* dict);

// Returns the `__dict__` of an instance, or null if its type gives it none.
Object* InstanceDict(Trace& trace, Object* instance);

// Breaks the graph if hashing or comparing the key could run user code.
void RequirePlainKey(Trace& trace, Object* key);
// Returns a real object that is equal to `key`, or null if there can be none.
Object* RealKey(Trace& trace, Object* key);

// Breaks the graph if a real container has more items, except under `fullgraph`. Guarding them all on each call would
// cost more than letting CPython do the operation.
void RequireAtMost(Trace& trace, Object* container, int64_t items);
inline constexpr int64_t kMostItemsToChange = 128;

// Returns null if the cell is empty.
Object* CellGet(Trace& trace, Object* cell);
void NoteDropFromCell(Trace& trace, Object* cell, Object* successor);
void CellSet(Object* cell, Object* value);

PyTypeObject* DequeType();
Object* MaxlenOf(Trace& trace, Object* deque);

}  // namespace suture
