// Describes the records of a native recursion (see call_stack.h), and turns them into real frames at a side exit.
#pragma once

#include <memory>
#include <vector>

#include "frontend/guards/register.h"
#include "frontend/interpreter/frame.h"
#include "frontend/tracer/packed/item_layout.h"

namespace suture {

// A SavedObject says how an object is made again. Its parts are made first, and each takes its words from the top.
struct SavedObject {
  enum class Form : uint8_t {
    kNull,
    kInvariant,
    kNumber,
    kTuple,
    kRange,
    kCell,
    kIterator,  // The parts are the source and the position.
    kView,      // It is a view of an invariant. The parts are its extents, its strides and its offset.
    kArray,     // The parts are its extents, and its elements follow.
    kList,      // Its length is followed by its columns.
  };
  Form form;
  int invariant = 0;
  PyTypeObject* type = nullptr;
  DType dtype = DType::kBool;
  bool is_moderate = false;
  bool is_writeable = true;
  Packing packing{};
  size_t birthplace = 0;
  std::vector<SavedObject> parts;

  bool operator==(const SavedObject&) const = default;
};

// A CallFormat has the frames from one activation up to the call of the next.
struct CallFormat {
  struct SavedFrame {
    const Code* code;
    int pc;
    std::vector<SavedObject> objects;  // The slots are followed by the function.

    bool operator==(const SavedFrame&) const = default;
  };
  std::vector<SavedFrame> frames;

  bool operator==(const CallFormat&) const = default;
};

// SavedCalls are what a side exit has of one recursion.
struct SavedCalls {
  size_t position;  // The callers come before this frame of the exit.
  std::shared_ptr<const std::vector<CallFormat>> formats;
  Register words;       // This gets an ndarray.
  Register invariants;  // This gets a tuple.

  // Returns the callers, outermost first. Throws PythonError.
  std::vector<RealFrame> Rebuild(PyObject* word_array, PyObject* invariant_tuple) const;
};

}  // namespace suture
