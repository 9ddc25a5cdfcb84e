// A function as basic blocks, with their edges and dominators, for people to read.
#pragma once

#include <string>

#include <kiln/ast/dump.hpp>
#include <kiln/ast/walk.hpp>

namespace kiln::detail {

class FlowGraphDumper {
 public:
  FlowGraphDumper(const Program& program, std::string& out) : tree_(program, out), out_(out) {}

  void dump(const Function& function) {
    append(out_, {"blocks of ", name_or_unnamed(function), "\nB0\n"});
    walk(function.body, 0, nullptr);
    append(out_, {"CFG edges: ", edges_.empty() ? "none" : edges_, "\nCFG dominators:\n"});
    for (std::uint32_t block = 1; block < dominators_.size(); ++block) {
      append(out_, {"  B", block, " is immediately dominated by B", dominators_[block], "\n"});
    }
  }

 private:
  using Kind = Statement::Kind;
  static constexpr std::uint32_t unreachable = ~std::uint32_t{0};

  struct Loop {
    std::uint32_t head;
    Table exits{};
  };

  /// Returns the block in which control leaves the statements.
  std::uint32_t walk(const Region& statements, std::uint32_t block, Loop* loop) {
    for (const Statement& statement : statements) {
      if (block == unreachable) break;
      const bool is_loop = statement.is_loop();
      if (is_loop) block = start_block({block});
      out_ += "  ";
      tree_.dump_head(statement);
      out_ += '\n';
      if (is_loop) {
        block = walk_loop(statement, block);
      } else if (statement.kind == Kind::branch) {
        block = start_block(
            {walk_arm(statement.body, block, loop), walk_arm(statement.otherwise, block, loop)});
      } else if (statement.is_jump()) {
        if (statement.kind == Kind::break_loop) loop->exits.push_back(block);
        if (statement.kind == Kind::continue_loop) connect(block, loop->head);
        block = unreachable;
      }
    }
    return block;
  }

  std::uint32_t walk_arm(const Region& arm, std::uint32_t test, Loop* loop) {
    return arm.empty() ? test : walk(arm, start_block({test}), loop);
  }

  std::uint32_t walk_loop(const Statement& statement, std::uint32_t head) {
    Loop loop{head};
    if (statement.kind == Kind::for_loop) loop.exits.push_back(head);
    connect(walk_arm(statement.body, head, &loop), head);
    return start_block(loop.exits);
  }

  /// Control flow is structured, so the edges that come later, which lead back to the head of a
  /// loop, change no dominator.
  std::uint32_t start_block(const Table& predecessors) {
    const auto block = static_cast<std::uint32_t>(dominators_.size());
    for (const std::uint32_t from : predecessors) connect(from, block);
    // From the last to the first, no chain of dominators is climbed twice.
    std::uint32_t dominator = unreachable;
    for (std::size_t k = predecessors.size(); k-- > 0;) {
      std::uint32_t from = predecessors[k];
      if (from == unreachable) continue;
      if (dominator == unreachable) dominator = from;
      while (dominator != from) {
        std::uint32_t& later = dominator > from ? dominator : from;
        later = dominators_[later];
      }
    }
    if (dominator == unreachable) return unreachable;
    dominators_.push_back(dominator);
    append(out_, {"B", block, "\n"});
    return block;
  }

  void connect(std::uint32_t from, std::uint32_t to) {
    if (from != unreachable) append_item(edges_, {"B", from, " -> B", to});
  }

  TreeDumper tree_;
  std::string& out_;
  std::string edges_;
  Table dominators_{0};
};

inline std::string dump_flow_graph(const Program& program) {
  std::string out;
  for (const Function& function : program.functions) FlowGraphDumper(program, out).dump(function);
  return out;
}

}  // namespace kiln::detail
