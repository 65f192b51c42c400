// What a trace has done to a real object.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// Whether it has read or written contents that a second path to the object would share.
bool HasState(Object& object);
bool HasChanged(Object& object);
// This says whether the trace has written to any Python object that is older than it.
bool ChangesObjects(Trace& trace);
// This says whether the graph does nothing that must not be repeated. It counts the writes that are yet to be stored
// too.
bool CanRestart(Trace& trace);

// Lists what the trace has stored in real objects, and the new objects that those refer to.
Objects StoredOutside(Trace& trace);
// This appends all that can be reached from the list through new objects.
Objects WithNewReferents(Objects reached);

// Lists objects, and nulls, that are now sure to be held by new objects which a frame or a real object can reach.
Objects HeldByNewObjects(Trace& trace);

// This gives a hash of all that the trace has written to real objects and to outside ndarrays. If it is the same at two
// steps, the steps between have written nothing to them. PyTorch's modes do not count.
size_t DigestOfWrites(Trace& trace);

}  // namespace suture
