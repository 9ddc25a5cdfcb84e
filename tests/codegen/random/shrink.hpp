// Makes a failing program as small as it can be while it still fails.
#pragma once

#include <functional>

#include "codegen/random/reference.hpp"

namespace random_programs {

class Shrinker {
 public:
  using Test = std::function<bool(const Program&)>;

  /// `fails` gets only programs that have no undefined behaviour.
  Shrinker(Program program, Test fails) : program_(std::move(program)), fails_(std::move(fails)) {}

  Program run() && {
    while (shrink(program_.body)) {
    }
    return std::move(program_);
  }

 private:
  /// Each try may cost a compile.
  static constexpr int most_tries = 500;

  bool try_instead(Node& node, Node smaller) {
    if (tries_ >= most_tries) return false;
    std::swap(node, smaller);
    if (Reference(program_).culprits().empty() && (++tries_, fails_(program_))) return true;
    std::swap(node, smaller);
    return false;
  }

  static bool can_stand_for(const Node& part, const Node& whole) {
    if (whole.is_value()) return part.is_value() && part.type == whole.type;
    return whole.is_span() ? part.is_span() : part.kind == Kind::block;
  }

  /// Returns whether anything changed. Later statements go first, since they use the earlier.
  bool shrink(Node& node) {
    if (node.is_value() && node.kind != Kind::constant && try_instead(node, constant(1, node.type)))
      return true;
    bool has_changed = false;
    for (std::size_t k = node.parts.size(); k-- > 0;) {
      if (node.kind == Kind::block) {
        Node shorter = node;
        shorter.parts.erase(shorter.parts.begin() + static_cast<std::ptrdiff_t>(k));
        has_changed |= try_instead(node, std::move(shorter));
      } else if (can_stand_for(node.parts[k], node) && try_instead(node, node.parts[k])) {
        return true;
      }
    }
    for (std::size_t k = node.parts.size(); k-- > 0;) has_changed |= shrink(node.parts[k]);
    return has_changed;
  }

  Program program_;
  Test fails_;
  int tries_ = 0;
};

inline Program shrink(Program program, Shrinker::Test fails) {
  return Shrinker(std::move(program), std::move(fails)).run();
}

}  // namespace random_programs
