// Lists the public names of namespace kiln, from the syntax tree that clang prints.
#pragma once

#include <map>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "docs/markdown.hpp"

namespace testing {

/// Reads the output of `clang++ -Xclang -ast-dump`. Each line of it is a node, indented by its
/// depth:
///
///     | |-FieldDecl 0x1b34 <line:13:3, col:22> col:15 referenced file 'const char *'
///
/// Operators and constructors have no names, so they are not listed.
class PublicNames {
 public:
  explicit PublicNames(std::string_view dump) {
    std::vector<Node> parents{{.scope = "", .is_open = true}};
    for (std::size_t start = 0, end = 0; start < dump.size(); start = end + 1) {
      end = std::min(dump.find('\n', start), dump.size());
      const std::string_view line = dump.substr(start, end - start);
      const std::size_t indent = line.find_first_not_of("|`- ");
      if (indent == std::string_view::npos || indent / 2 >= parents.size()) continue;
      parents.resize(indent / 2 + 1);
      Node node = read(line.substr(indent), parents.back());
      if (node.is_open) parents.push_back(std::move(node));
    }
  }

  /// Such as "zeros", "bench::Options" and "bench::Options::batch". What a class inherits from one
  /// in `detail` is listed as its own.
  std::set<std::string> all() const {
    std::set<std::string> names;
    list("::kiln", "", names);
    return names;
  }

 private:
  /// A namespace, a class, an enumeration or an alias.
  struct Scope {
    std::set<std::string> names;
    std::set<std::string> bases;  ///< As written, without template arguments. Or an alias's target.
  };

  struct Node {
    std::string scope;      ///< The one that its children are declared in.
    bool is_open = false;   ///< Whether its children are read.
    bool is_public = true;  ///< Whether its next child is.
    bool is_template = false;
  };

  /// Records one node, unless it is hidden or declares nothing.
  Node read(std::string_view text, Node& parent) {
    const std::string_view kind = text.substr(0, text.find(' '));
    if (kind == "AccessSpecDecl") parent.is_public = text.ends_with("public");
    if (kind == "public") scopes_[parent.scope].bases.insert(type_name(text));
    const bool is_class = kind == "CXXRecordDecl" ||
                          kind == "ClassTemplatePartialSpecializationDecl" ||
                          (kind == "ClassTemplateSpecializationDecl" && !parent.is_template);
    const bool is_scope = is_class || kind == "NamespaceDecl" || kind == "EnumDecl";
    // A declaration with a parent belongs to another scope than the one that it is written in.
    if (!parent.is_public || text.find(" parent 0x") != std::string_view::npos) return {};
    if (kind == "ClassTemplateDecl" || kind == "TypeAliasTemplateDecl")
      return {.scope = parent.scope, .is_open = true, .is_template = true};

    static const std::set<std::string_view> other_kinds{
        "FunctionDecl", "FunctionTemplateDecl", "CXXMethodDecl", "VarDecl",     "VarTemplateDecl",
        "FieldDecl",    "EnumConstantDecl",     "TypeAliasDecl", "TypedefDecl", "UsingDecl",
        "ConceptDecl",  "NamespaceAliasDecl"};
    if (!is_scope && !other_kinds.contains(kind)) return {};
    const std::string name = declared_name(text);
    if (name.empty() || parent.scope.ends_with("::" + name)) return {};  // The latter constructs.
    scopes_[parent.scope].names.insert(name);
    const std::string scope = parent.scope + "::" + name;
    if (kind == "TypeAliasDecl") scopes_[scope].bases.insert(type_name(text));
    const bool starts_private = is_class && text.find(" class " + name) != std::string_view::npos;
    return {.scope = scope, .is_open = is_scope, .is_public = !starts_private};
  }

  /// The first word after the node's location and flags, or "" if that is no identifier.
  static std::string declared_name(std::string_view text) {
    static const std::set<std::string> flags{"used",   "referenced", "constexpr", "consteval",
                                             "struct", "class",      "union"};
    std::istringstream words{std::string(text.substr(0, text.find(" '")))};
    std::string name;
    for (std::string word; words >> word;) {
      const std::size_t colon = word.rfind(':');
      if (colon != std::string::npos && std::isdigit(word[colon + 1]) != 0)
        name.clear();
      else if (name.empty() && !flags.contains(word))
        name = word.substr(colon + 1);
    }
    const bool is_name = std::ranges::all_of(name, is_word_character);
    return is_name && name != "implicit" && name != "operator" ? name : "";
  }

  static std::string type_name(std::string_view text) {
    text.remove_prefix(text.find('\'') + 1);
    return std::string(text.substr(0, text.find_first_of("<'")));
  }

  /// Adds the names in `scope` and below it, each after `prefix`.
  void list(const std::string& scope, const std::string& prefix,
            std::set<std::string>& names) const {
    const auto found = scopes_.find(scope);
    if (found == scopes_.end()) return;
    for (const std::string& name : found->second.names) {
      if (name == "detail") continue;
      names.insert(prefix + name);
      list(std::string(scope).append("::").append(name), prefix + name + "::", names);
    }
    for (const std::string& written : found->second.bases) {
      const std::string base = look_up(written, scope);
      if (base != scope && base.find("::detail::") != std::string::npos) list(base, prefix, names);
    }
  }

  /// The scope that `name` means in one of those around `scope`, or "".
  std::string look_up(const std::string& name, std::string scope) const {
    while (!scope.empty()) {
      scope.resize(scope.rfind("::"));
      std::string candidate = std::string(scope).append("::").append(name);
      if (scopes_.contains(candidate)) return candidate;
    }
    return "";
  }

  std::map<std::string, Scope> scopes_;
};

}  // namespace testing
