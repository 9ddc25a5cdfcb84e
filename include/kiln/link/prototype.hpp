// The signature of an external function, and a check that a .cu file agrees with it.
#pragma once

#include <string>
#include <vector>

#include <kiln/ast/type.hpp>
#include <kiln/codegen/names.hpp>
#include <kiln/core/error.hpp>

namespace kiln::detail {

struct Prototype {
  std::string name;
  std::vector<const Type*> types;  ///< The result, and then the parameters.
  SourceLocation where;
  bool cooperates = false;

  std::string declaration(Callback<std::string(const Type&)> type_name) const {
    std::string parameters;
    for (std::size_t k = 1; k < types.size(); ++k) append_item(parameters, {type_name(*types[k])});
    return concat({type_name(*types[0]), " ", name, "(", parameters, ")"});
  }

  bool has_types_of(const Prototype& other) const {
    return std::equal(types.begin(), types.end(), other.types.begin(), other.types.end(),
                      [](const Type* a, const Type* b) { return *a == *b; });
  }
};

inline void check_symbol(const std::string& name, SourceLocation where) {
  if (name.empty() || is_digit(name.front()) || !std::all_of(name.begin(), name.end(), is_word)) {
    fail<TraceError>(where, {"\"", name,
                             "\" cannot be the name of a linked function. Give its symbol: the "
                             "plain name of an extern \"C\" function, or else its mangled name"});
  }
}

// A linker sees little more than names, so `float` for `int` would give nonsense without a word.
// Each type gets a number that says how it is passed, and `type_code` must give the same one. This
// text goes before the user's file, out of reach of its macros.
inline constexpr std::string_view signature_checker = R"(
#line 1 "kiln's check of signatures"
namespace kiln_check {
template <class T> constexpr int number = 0;
template <class T> constexpr int number<const T> = number<T>;
template <> inline constexpr int number<float> = 24;
template <> inline constexpr int number<double> = 28;
#define KILN_INTEGER(T) template <> inline constexpr int number<T> = 10 + sizeof(T);
KILN_INTEGER(bool) KILN_INTEGER(char) KILN_INTEGER(signed char) KILN_INTEGER(unsigned char)
KILN_INTEGER(short) KILN_INTEGER(unsigned short) KILN_INTEGER(int) KILN_INTEGER(unsigned)
KILN_INTEGER(long) KILN_INTEGER(unsigned long) KILN_INTEGER(long long) KILN_INTEGER(unsigned long long)
template <class T> constexpr int code = number<T> != 0 ? number<T> : (__is_enum(T) ? 10 : 100) + int(sizeof(T));
template <> inline constexpr int code<void> = 0;
template <class T> constexpr int code<T*> = -1 - number<T>;
template <class T> constexpr int code<T&> = code<T*>;
template <bool Value> struct Verdict { static constexpr bool holds = Value; };
template <int... Codes> struct List {};
template <int... A, int... B> constexpr bool same(List<A...>, List<B...>) {
  if constexpr (sizeof...(A) != sizeof...(B)) return false;
  else return ((A == B || (A < 0 && B < 0 && (A == -1 || B == -1))) && ...);
}
template <class Wanted, class R, class... A> Verdict<same(Wanted{}, List<code<R>, code<A>...>{})> compare(R (*)(A...));
}
namespace kiln_absent {}
using namespace kiln_absent;
)";

inline int type_code(const Type& type) {
  const auto size = static_cast<int>(type.size);
  if (type.is_pointer()) return type.element->is_arithmetic() ? -1 - type_code(*type.element) : -1;
  if (type == types::nothing) return 0;
  return size + (type.is_float() ? 20 : type.is_arithmetic() ? 10 : 100);
}

/// Text to follow a .cu file. It fails to compile if that file gives a function other types.
inline std::string signature_checks(const std::vector<Prototype>& prototypes) {
  std::string text = "#line 1 \"kiln's check of signatures\"\n";
  for (const Prototype& prototype : prototypes) {
    const std::string& name = prototype.name;
    std::string codes;
    for (const Type* type : prototype.types) append_item(codes, {type_code(*type)});
    const std::string declared = prototype.declaration([](const Type& type) {
      const Type& named = type.is_pointer() ? *type.element : type;
      return concat({named.is_arithmetic() || named.size == 0 ? named.name : "struct",
                     type.is_pointer() ? "*" : ""});
    });
    // If the file does not know the name, `::name` is this variable, and the second overload wins.
    append(text, {"namespace kiln_absent { extern int ", name, "; }\n",
                  "template <class kiln_List> auto kiln_agrees_", name,
                  "(int) -> decltype(kiln_check::compare<kiln_List>(&::", name, "));\n",
                  "template <class kiln_List> kiln_check::Verdict<true> kiln_agrees_", name,
                  "(...);\n", "static_assert(decltype(kiln_agrees_", name, "<kiln_check::List<",
                  codes, ">>(0))::holds,\n", "\"external_function declares ", declared,
                  ", but this file gives it other types\");\n"});
  }
  return text;
}

}  // namespace kiln::detail
