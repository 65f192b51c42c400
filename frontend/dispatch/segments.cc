#include "frontend/dispatch/segments.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "frontend/dispatch/python_classes.h"
#include "frontend/ops/library_function.h"
#include "frontend/python/containers.h"
#include "frontend/python/torch_api.h"
#include "ir/graph/control_flow.h"
#include "passes/graph/rewrite.h"

namespace suture {
namespace {

const HandleCall* HandleCallOf(const Graph& graph, const Node& node) {
  return node.op == Op::kCall ? FunctionOf(graph.callees[node.number]).on_handles.get() : nullptr;
}

template <typename Item, typename Convert>
Ref ToList(const std::vector<Item>& items, Convert convert) {
  Ref list = Ref::Checked(PyList_New(0));
  for (const Item& item : items) {
    if (PyList_Append(list.get(), convert(item).get()) < 0) throw PythonError();
  }
  return list;
}

// A segment takes the place of its last operator, and has the side exit of its first.
struct Segment {
  std::vector<NodeId> operators;
  HandleCall call;
  std::vector<NodeId> numbers;
  std::vector<Register> made;

  NodeId place() const { return operators.back(); }
};

class SegmentJoiner {
 public:
  SegmentJoiner(Graph& graph, const TracedRegion& region) : graph_(graph), region_(region) {
    FindSegments();
    for (Segment& segment : segments_) FindOperands(segment);
    FindLifetimes();
  }

  void Rewrite(PyObject* fx_backend, PyObject* report) {
    for (Segment& segment : segments_) {
      if (segment.call.code) segment.call.code = MakeCode(segment, fx_backend, report);
      Replace(segment);
    }
    RemoveDeadNodes(graph_);
  }

 private:
  const HandleCall& CallAt(NodeId id) const { return *HandleCallOf(graph_, graph_[id]); }
  const Callee& CalleeAt(NodeId id) const { return graph_.callees[graph_[id].number]; }

  bool MayJoin(const Segment& segment, NodeId id) const {
    const HandleCall& joined = segment.call;
    const HandleCall& next = CallAt(id);
    if (!joined.code || !next.code || joined.group != next.group || next.starts_segment ||
        joined.has_exit != next.has_exit || CalleeAt(segment.place()).result_count > 0)
      return false;
    // In order, each operator fails to its own side exit. An FX graph can only fail as a whole.
    if (joined.group != HandleCall::kInOrder)
      return !((joined.has_effect || next.has_effect) && (joined.must_repeat || next.must_repeat));
    return !joined.has_effect && graph_[segment.place()].exit == graph_[id].exit &&
           joined.repeats_on_error == next.repeats_on_error;
  }

  void FindSegments() {
    bool is_open = false;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (HandleCallOf(graph_, graph_[id]) == nullptr) {
        is_open &= !IsEffect(graph_[id].op);
        continue;
      }
      if (!is_open || !MayJoin(segments_.back(), id)) segments_.push_back({.call = CallAt(id)});
      Segment& segment = segments_.back();
      segment.operators.push_back(id);
      segment.call.has_effect |= CallAt(id).has_effect;
      segment.call.must_repeat |= CallAt(id).must_repeat;
      is_open = true;
    }
  }

  void FindOperands(Segment& segment) {
    HandleCall& joined = segment.call;
    if (!joined.code) {
      segment.numbers.assign(graph_[segment.place()].args.begin(), graph_[segment.place()].args.end());
      segment.made = joined.results;
      return;
    }
    joined.operands.clear();
    joined.results.clear();
    joined.symbols.clear();
    joined.number_names.clear();
    absl::flat_hash_set<Register> known;
    absl::flat_hash_set<int> known_symbols;
    absl::flat_hash_set<std::string> known_numbers;
    for (NodeId id : segment.operators) {
      const HandleCall& call = CallAt(id);
      std::ranges::copy_if(call.operands, std::back_inserter(joined.operands),
                           [&](Register operand) { return known.insert(operand).second; });
      std::ranges::copy_if(call.symbols, std::back_inserter(joined.symbols),
                           [&](int symbol) { return known_symbols.insert(symbol).second; });
      for (size_t i = 0; i < call.number_names.size(); ++i) {
        if (!known_numbers.insert(call.number_names[i]).second) continue;
        joined.number_names.push_back(call.number_names[i]);
        segment.numbers.push_back(graph_[id].args[i]);
      }
      known.insert(call.results.begin(), call.results.end());
      segment.made.insert(segment.made.end(), call.results.begin(), call.results.end());
    }
    joined.repeats_on_error &= !joined.has_effect || joined.group == HandleCall::kInOrder;
  }

  // Finds which results each segment must return, and after which segment each handle can be freed.
  void FindLifetimes() {
    for (const Segment& segment : segments_) {
      for (Register made : segment.made) made_at_.try_emplace(made, segment.place());
    }
    const Loops loops(graph_.nodes);
    std::map<Register, NodeId> last_use;
    const auto use = [&](absl::Span<const Register> registers, NodeId at) {
      for (Register reg : registers) {
        if (const auto made = made_at_.find(reg); made != made_at_.end())
          last_use[reg] = std::max(last_use[reg], loops.Lifetime(made->second, at));
      }
    };
    const auto use_in_exit = [&](int exit, NodeId at) {
      if (exit <= 0) return;
      for (const ProgramStep& step : region_.side_exits[exit - 1].steps) use(step.operands, at);
    };
    for (const Segment& segment : segments_) {
      use(segment.call.operands, segment.place());
      use_in_exit(graph_[segment.operators.front()].exit, segment.place());
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (HandleCallOf(graph_, graph_[id]) == nullptr) use_in_exit(graph_[id].exit, id);
    }
    for (const ProgramStep& step : region_.program.exit) use(step.operands, graph_.size());

    for (Segment& segment : segments_) {
      const auto is_used = [&](Register made) { return last_use.contains(made); };
      if (segment.call.code) std::ranges::copy_if(segment.made, std::back_inserter(segment.call.results), is_used);
    }
    // The allocator would give a freed tensor's memory to its own stream, while another stream may still be using it.
    const auto switches = [&](const Segment& segment) { return CallAt(segment.place()).switches_stream; };
    if (std::ranges::any_of(segments_, switches)) return;
    for (const auto [reg, at] : last_use) {
      const auto next = std::ranges::lower_bound(segments_, at, {}, &Segment::place);
      if (next != segments_.end()) next->call.dead.push_back(reg);
    }
  }

  Ref MakeCode(const Segment& segment, PyObject* fx_backend, PyObject* report) const {
    const HandleCall& call = segment.call;
    const Ref steps = ToList(segment.operators, [&](NodeId id) { return CallAt(id).code; });
    std::vector<std::string> names;
    for (int symbol : call.symbols) names.push_back(SymInt::Symbol(symbol).ToString());
    names.insert(names.end(), call.number_names.begin(), call.number_names.end());
    const Ref numbers = ToList(names, [](const std::string& name) { return Ref::Borrow(Intern(name)); });
    const auto is_repeatable = [&](NodeId id) { return CallAt(id).has_exit && !CallAt(id).has_effect; };
    const auto repeatable_count =
        std::ranges::find_if_not(segment.operators, is_repeatable) - segment.operators.begin();
    return Ref::Checked(PyObject_CallFunctionObjArgs(
        TorchSupport("recording.segments.make"), steps.get(), ToList(call.operands, ToInt).get(), numbers.get(),
        ToList(call.results, ToInt).get(), ToInt(repeatable_count).get(), call.repeats_on_error ? Py_True : Py_False,
        call.group != HandleCall::kInOrder ? fx_backend : Py_None, report, nullptr));
  }

  void Replace(Segment& segment) {
    const Node first = graph_[segment.operators.front()];
    const Callee& opening = CalleeAt(segment.operators.front());
    const Callee& closing = CalleeAt(segment.place());
    const auto results =
        absl::MakeConstSpan(graph_[segment.place()].args).subspan(closing.argument_count, closing.result_count);
    Node joined = first;
    joined.number = static_cast<int>(graph_.callees.size());
    joined.args.assign(segment.numbers.begin(), segment.numbers.end());
    joined.args.insert(joined.args.end(), results.begin(), results.end());
    joined.args.insert(joined.args.end(), first.args.begin() + opening.argument_count + opening.result_count,
                       first.args.end());

    std::vector<Register> outside;
    std::ranges::copy_if(segment.call.operands, std::back_inserter(outside),
                         [&](Register operand) { return !made_at_.contains(operand); });
    graph_.callees.push_back({"segment", static_cast<int>(segment.numbers.size()), static_cast<int>(results.size()),
                              FunctionFor(std::move(segment.call), std::move(outside))});
    for (NodeId id : segment.operators) graph_.nodes[id] = {.op = Op::kConstant};
    graph_.nodes[segment.place()] = std::move(joined);
  }

  Graph& graph_;
  const TracedRegion& region_;
  std::vector<Segment> segments_;
  absl::flat_hash_map<Register, NodeId> made_at_;
};

}  // namespace

bool HasHandles(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) { return HandleCallOf(graph, node) != nullptr; });
}

Graph JoinSegments(Graph graph, const TracedRegion& region, PyObject* fx_backend,
                   const std::shared_ptr<RegionRecord>& record) {
  SegmentJoiner(graph, region).Rewrite(fx_backend, python_classes.region_report(record).get());
  return graph;
}

}  // namespace suture
