// Decides afresh which uses of captured views share a parameter. How a trace shared them depends on
// sizes, strides and addresses, on which the source of a general form must not.
#pragma once

#include <vector>

#include <kiln/ast/walk.hpp>
#include <kiln/launch/arguments/captured_values.hpp>

namespace kiln::detail {

class ViewGroups {
 public:
  enum class Sharing { if_equal, never };

  /// Needs a recorded program, in which each use of a view names its address and then its layout.
  ViewGroups(const Program& program, const CapturedValues& captures, Sharing sharing)
      : first_(program.kernel().parameters.size() - captures.array_count()),
        capture_of_(program.variables.size(), no_node),
        sharing_(sharing) {
    const auto views = std::span(program.kernel().parameters).subspan(first_);
    for (std::uint32_t k = 0; k < views.size(); ++k)
      std::fill(capture_of_.begin() + views[k].first, capture_of_.begin() + views[k].end(), k);
    for (const Node& node : program.nodes) {
      const std::uint32_t k = capture_named_by(node);
      if (k == no_node || node.variable() != views[k].first) continue;
      const auto is_shared = [&](std::uint32_t other) {
        return (sharing == Sharing::if_equal || sources_.size() > most_apart) &&
               captures.are_equal(k, other);
      };
      const auto group = std::ranges::find_if(sources_, is_shared);
      groups_.push_back(static_cast<std::uint32_t>(group - sources_.begin()));
      if (group == sources_.end()) sources_.push_back(k);
    }
  }

  /// For each use, its new parameter.
  const Table& groups() const { return groups_; }
  /// For each new parameter, the captured array that it gets.
  const Table& sources() const { return sources_; }

  void apply(Program& program) const {
    std::vector<Parameter>& parameters = program.kernel().parameters;
    const std::vector<Parameter> old(parameters.begin() + static_cast<std::ptrdiff_t>(first_),
                                     parameters.end());
    parameters.resize(first_);
    Table is_taken(old.size());
    for (const std::uint32_t k : sources_) {
      Parameter& added = parameters.emplace_back(old[k]);
      if (std::exchange(is_taken[k], 1) != 0)
        added.first =
            make_parameter(program, *program.variables[added.first].type, added.rank).first;
    }

    Table latest(old.size());  // The group of each captured array's latest use.
    auto next = groups_.begin();
    for (Node& node : program.nodes) {
      const std::uint32_t k = capture_named_by(node);
      if (k == no_node) continue;
      if (node.variable() == old[k].first) latest[k] = *next++;
      Parameter& own = parameters[first_ + latest[k]];
      own.is_const &= old[k].is_const && sharing_ == Sharing::if_equal;
      node.attribute = VariableRef{own.first + (node.variable() - old[k].first)};
    }
  }

 private:
  /// Past this many parameters equal views are always shared, since their total size is limited.
  static constexpr std::size_t most_apart = 64;

  std::uint32_t capture_named_by(const Node& node) const {
    return node.is(Op::variable) ? capture_of_[node.variable()] : no_node;
  }

  std::size_t first_;  ///< The first parameter that is captured.
  Table capture_of_;   ///< For each variable.
  Sharing sharing_;
  Table groups_, sources_;
};

}  // namespace kiln::detail
