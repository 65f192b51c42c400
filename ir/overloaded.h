#pragma once

namespace suture {

// Joins lambdas into one visitor for `std::visit`. Without a case for `const auto&`, a new alternative fails to compile
// until it has been handled.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace suture
