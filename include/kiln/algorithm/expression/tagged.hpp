// Two values that travel together through an algorithm.
#pragma once

#include <cstddef>

#include <kiln/lang/values/record.hpp>

namespace kiln::detail {

template <class T, class Tag>
struct Tagged {
  T value;
  Tag tag;
};

// What `KILN_STRUCT` would write, if it took templates.

template <class T, class Tag>
struct Reflection<Tagged<T, Tag>> {
  using Self = Tagged<T, Tag>;
  static constexpr std::string_view name = "Tagged";
  static constexpr auto fields =
      list_fields(0, Reflected{&Self::value, "value", offsetof(Self, value)},
                  Reflected{&Self::tag, "tag", offsetof(Self, tag)});
  static constexpr bool has_more = false;
  static constexpr bool has_no_more = true;
};

template <class T, class Tag>
struct Members<Tagged<T, Tag>> {
  explicit Members(const Handle& whole) : value(FromField{whole, 0}), tag(FromField{whole, 1}) {}

  Var<T> value;
  Var<Tag> tag;
};

}  // namespace kiln::detail
