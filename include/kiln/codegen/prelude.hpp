// Gathers the definitions that a kernel uses, each once and after those that it needs.
#pragma once

#include <string>

#include <kiln/ast/type.hpp>
#include <kiln/codegen/names.hpp>

namespace kiln::detail {

class Prelude {
 public:
  void require(const Snippet* snippet) {
    if (snippet == nullptr || !included_.insert(snippet->name)) return;
    for (const Snippet* needed : snippet->needs) require(needed);
    add(cuda_, snippet->cuda);
    add(cpu_, snippet->cpu.value_or(snippet->cuda));
  }

  /// The type as it stands before a name.
  std::string type_name(const Type& type) {
    if (type.is_pointer()) return concat({type_name(*type.element), "*"});
    require(type.definition);
    return std::string(type.name);
  }

  const std::string& cuda() const { return cuda_; }
  const std::string& cpu() const { return cpu_; }

 private:
  /// Snippets are raw strings, most of which start with a line break.
  static void add(std::string& prelude, std::string_view text) {
    if (text.starts_with('\n')) text.remove_prefix(1);
    if (!text.empty()) append(prelude, {text, "\n"});
  }

  StringSet included_;
  std::string cuda_, cpu_;
};

}  // namespace kiln::detail
