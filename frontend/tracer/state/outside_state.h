// Answers questions about the writes that a trace has buffered for real objects and outside arrays.
#pragma once

#include "frontend/tracer/state/trace.h"

namespace suture {

// Returns whether the trace has read or written mutable contents of a real object, which an alias would share.
bool HasState(Object& object);
bool HasChanged(Object& object);
// Returns whether the trace has written to any Python object that existed before the region.
bool ChangesObjects(Trace& trace);
// Returns whether the graph has no effect that forbids running it again. Writes that are yet to be stored count too.
bool CanRestart(Trace& trace);

// Lists what the trace has stored in real objects, and the new objects that those refer to.
Objects StoredOutside(Trace& trace);
// Returns the list, extended by everything that it can reach through new objects.
Objects WithNewReferents(Objects reached);

// Lists the objects that are certainly held by new objects which a frame or a real object can reach. Some may be null.
Objects HeldByNewObjects(Trace& trace);

// Returns a hash of all that the trace has written to real objects and outside ndarrays. If it is the same at two
// steps, the steps between have written nothing to them. PyTorch's modes do not count.
size_t DigestOfWrites(Trace& trace);

}  // namespace suture
