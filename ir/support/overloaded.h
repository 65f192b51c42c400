// Overloaded is a visitor for `std::visit` that is made of lambdas.
#pragma once

namespace suture {

// Without a case for `const auto&`, a new alternative fails to compile
// until it has been handled.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace suture
