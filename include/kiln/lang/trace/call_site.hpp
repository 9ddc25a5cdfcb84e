// Gives a function object the line of its caller.
#pragma once

#include <utility>

#include <kiln/ast/builder/builder.hpp>

namespace kiln::detail {

/// A base that forwards `operator()` to `Function::call`. No default argument can follow a pack, so
/// each number of arguments has an overload. A call with more than six keeps the last line seen.
template <class Function>
class KnowsCallSite {
 public:
  template <class... Nothing>
  auto operator()(KILN_WHERE) const {
    return at<Nothing...>(where);
  }

  template <class A>
  auto operator()(A&& a, KILN_WHERE) const {
    return at<A>(where, a);
  }

  template <class A, class B>
  auto operator()(A&& a, B&& b, KILN_WHERE) const {
    return at<A, B>(where, a, b);
  }

  template <class A, class B, class C>
  auto operator()(A&& a, B&& b, C&& c, KILN_WHERE) const {
    return at<A, B, C>(where, a, b, c);
  }

  template <class A, class B, class C, class D>
  auto operator()(A&& a, B&& b, C&& c, D&& d, KILN_WHERE) const {
    return at<A, B, C, D>(where, a, b, c, d);
  }

  template <class A, class B, class C, class D, class E>
  auto operator()(A&& a, B&& b, C&& c, D&& d, E&& e, KILN_WHERE) const {
    return at<A, B, C, D, E>(where, a, b, c, d, e);
  }

  template <class A, class B, class C, class D, class E, class F>
  auto operator()(A&& a, B&& b, C&& c, D&& d, E&& e, F&& f, KILN_WHERE) const {
    return at<A, B, C, D, E, F>(where, a, b, c, d, e, f);
  }

  template <class... Args>
    requires(sizeof...(Args) > 6)
  auto operator()(Args&&... args) const {
    return at<Args...>({}, args...);
  }

 private:
  template <class... Args>
  auto at(SourceLocation where, Args&... args) const {
    Builder::current(where);
    return static_cast<const Function&>(*this).call(std::forward<Args>(args)...);
  }
};

}  // namespace kiln::detail
