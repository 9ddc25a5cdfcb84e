// Rewrites the `__shared__` declarations of a preprocessed .cu file as C++, for the CPU device.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/link/cpu_shim.hpp>
#include <kiln/link/job.hpp>

namespace kiln::detail {

/// Removes each `alignas(...)` from a declaration, and returns what it removed.
inline std::string take_alignments(std::string& text) {
  std::string taken;
  for (std::size_t at = 0; (at = text.find("alignas", at)) != text.npos; ++at) {
    std::size_t end = text.find_first_not_of(" \n", at + 7);
    if (end == text.npos || text[end] != '(') continue;
    for (int depth = 1; depth > 0 && ++end < text.size();)
      depth += (text[end] == '(') - (text[end] == ')');
    taken += text.substr(at, end + 1 - at);
    text.replace(at, end + 1 - at, " ");
  }
  return taken;
}

/// Defines each `name[]` of a declaration as a reference to the pointer to the block's dynamic
/// shared memory. A name that its scope has defined already gets an unused one in its place.
inline std::string lower_dynamic_shared(std::string text, std::string_view scope,
                                        std::set<std::string>& seen) {
  for (std::size_t end = text.size(), at = end; at > 0 && (at = text.rfind('[', at - 1)) < end;) {
    const std::size_t close = text.find_first_not_of(" \n", at + 1);
    if (close == text.npos || text[close] != ']') continue;
    std::string name;
    for (at = text.find_last_not_of(" \n", at - 1) + 1; at > 0 && is_word(text[at - 1]);)
      name.insert(0, 1, text[--at]);
    while (!seen.insert(concat({scope, " ", name})).second) name.insert(0, "kiln_");
    text.insert(end, " = reinterpret_cast<decltype(" + name + ")>(kiln_linked::dynamic_shared)");
    text.replace(at, close + 1 - at, "(*const& " + name + ")");
    end = std::min(text.rfind(',', at), at);
  }
  return text;
}

/// The place of the quote that ends the string literal which `open` starts.
inline std::size_t closing_quote(std::string_view text, std::size_t open) {
  if (text[open - 1] == 'R') {
    const std::string end =
        concat({")", text.substr(open + 1, text.find('(', open) - open - 1), "\""});
    return std::min(text.find(end, open), text.size()) + end.size() - 1;
  }
  while (++open < text.size() && text[open] != '"' && text[open] != '\n')
    open += text[open] == '\\';
  return open;
}

/// Gives each `__shared__` its meaning, which no macro can. A thread of the host runs one cluster
/// at a time, so `thread_local` memory is a block's own only if the cluster has no others.
inline std::string lower_shared(const std::string& text, const LinkInput& input,
                                const LinkJob& job) {
  std::string result;
  std::vector<std::string> scopes{""};  // A namespace is known by its name, any other by its place.
  std::set<std::string> seen;
  std::size_t copied = 0, start = 0, statement = 0;  // Only `start` moves at each new line.
  for (std::size_t at = 1, end = text.rfind(shared_mark) + 1; at < end; ++at) {
    if (text[at + 1] == '\'' && (text[at - 1] == '\'' || text[at - 1] == '\\')) continue;
    if (text[at] == '"') {
      at = std::min(closing_quote(text, at), end);
    } else if (text[at] == '{') {
      std::string head = text.substr(statement, at - statement);
      std::erase_if(head, [](char letter) { return letter == ' ' || letter == '\n'; });
      const bool reopens = head.starts_with("namespace");
      const bool is_linkage = head.starts_with("extern\"") && head.ends_with('"');
      scopes.push_back(scopes.back() + (reopens ? head : is_linkage ? "" : concat({" ", at})));
    } else if (text[at] == '}' && scopes.size() > 1) {
      scopes.pop_back();
    } else if (text.compare(at, shared_mark.size(), shared_mark) == 0) {
      at = std::min(text.find(';', at), text.size());
      std::string fixed = replace_all(text.substr(start, at - start), shared_mark, "thread_local");
      const std::string aligned = take_alignments(fixed);  // C++ allows them only in front.
      const std::string dynamic = lower_dynamic_shared(fixed, scopes.back(), seen);
      if (dynamic == fixed && job.has_clusters) {
        fail<CompileError>(input.where,
                           {input.name(), " has static __shared__ memory, which the CPU device ",
                            "cannot give to each block of a .cluster. Use extern __shared__"});
      }
      result.append(text, copied, start - copied);
      result += dynamic == fixed ? aligned + fixed : replace_all(dynamic, "extern ", "static ");
      copied = at;
    }
    if (std::string_view(";{}\n").find(text[at]) == text.npos) continue;
    if (text[at] != '\n' || text[start] == '#') statement = at + 1;
    start = at + 1;
  }
  return result.append(text, copied);
}

}  // namespace kiln::detail
