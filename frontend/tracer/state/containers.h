// The contents of tuples, lists, dicts and cells, whether new or real. A real one is read lazily, and its changes are
// kept beside it until the region's exit.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// Null unless it is a tuple, list or deque, or of a subclass.
Sequence* AsSequence(Trace& trace, Object* object);
// Neither guards the length of a real one. An index out of range is thrown as Raised.
Object* SequenceLength(Trace& trace, Object* sequence);
Object* SequenceItem(Trace& trace, Object* sequence, Object* index);
// The items of such a sequence.
Objects& ItemsOf(Trace& trace, Object* sequence);
// The items of exactly a tuple or list, else null.
const Objects* PlainItems(Trace& trace, Object* object);
// The start, stop and step of a slice, else nothing.
std::optional<Objects> SliceParts(Trace& trace, Object* object);
Object* NewSlice(Trace& trace, Object* start, Object* stop, Object* step);
// Notes that `method` has changed the sequence that is its first argument.
void NoteChange(Trace& trace, PyObject* method, const Objects& arguments, std::optional<int64_t> growth);
// Notes the drop of the item that a real sequence had at `index` when the region began.
void NoteDropOfItem(Trace& trace, Object* sequence, Object* index, Object* successor);
// This does the same for those of `items` that it had then, and has no longer.
void NoteDropOfItems(Trace& trace, Object* sequence, const Objects& items);
void ListAppend(Trace& trace, Object* list, Object* item);

Object* NewDict(Trace& trace);
// Null unless it is a dict, or of a subclass.
Mapping* AsMapping(Trace& trace, Object* object);
// Null if the key is absent.
Object* DictGet(Trace& trace, Object* dict, Object* key);
// A null value removes the key.
void DictSet(Trace& trace, Object* dict, Object* key, Object* value);
// Guards all the keys of a real dict, after which its entries are in order.
Mapping& CompleteMapping(Trace& trace, Object* dict);
// Key, value, key, value, ...
Objects DictContents(Trace& trace, Object* dict);

// The attributes of an instance, or null if its type gives it no `__dict__`.
Object* InstanceDict(Trace& trace, Object* instance);

// Breaks unless hashing and comparing it runs no user code.
void RequirePlainKey(Trace& trace, Object* key);
// A real object that is equal to `key`, or null if no real one can be.
Object* RealKey(Trace& trace, Object* key);

// Reading all of a large container on each call, to do what CPython does at once, is worse than a break.
void RequireAtMost(Trace& trace, Object* container, int64_t items);
inline constexpr int64_t kMostItemsToChange = 128;

// Null if the cell is empty.
Object* CellGet(Trace& trace, Object* cell);
void NoteDropFromCell(Trace& trace, Object* cell, Object* successor);
void CellSet(Object* cell, Object* value);

PyTypeObject* DequeType();

}  // namespace suture
