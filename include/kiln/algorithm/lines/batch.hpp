// How a thread reads several elements of a line at once.
#pragma once

#include <kiln/algorithm/lines/line.hpp>

namespace kiln::detail::untyped {

/// How a kernel reads each leaf. A leaf that is the same as an earlier one is not read again.
class LeafReads {
 public:
  /// Runs start at aligned vectors of the lead leaf, whose first element is `skew` past such a
  /// start.
  LeafReads(const Lines& lines, RunShape run, Index skew = 0) {
    const std::span leaves = lines.input.leaves;
    for (const AnyView& leaf : leaves) {
      const auto is_same = [&](const AnyView& other) {
        return !lines.is_general() && leaf.kind == AnyView::Kind::array &&
               is_same_leaf(leaf, other);
      };
      const auto original = std::ranges::find_if(leaves, is_same) - leaves.begin();
      code_ += original < std::min<Index>(std::ssize(code_), singly) ? static_cast<char>(original)
               : has_vectors(lines, run, leaf, skew)                 ? as_vectors
                                                                     : singly;
    }
  }

  /// Whether the runs are aligned vectors of this array, which has the shape of the lines.
  static bool has_vectors(const Lines& lines, RunShape run, const AnyView& array, Index skew = 0) {
    if (run.width == 1 || !is_shaped_array(array)) return false;
    const auto bytes = static_cast<Index>(vector_bytes(array.type->size, run.width));
    Index offsets = array.ref().address() - skew * array.element_size();
    for (std::size_t axis = 0; axis < array.rank(); ++axis) {
      if (axis != lines.axis_of(run))
        offsets |= (array.strides()[axis] - lines.shape().strides()[axis]) * array.element_size();
    }
    return array.strides()[lines.axis_of(run)] == 1 && bytes > array.element_size() &&
           offsets % bytes == 0;
  }

  std::size_t source(std::size_t leaf) const {
    return code_[leaf] < singly ? static_cast<std::size_t>(code_[leaf]) : leaf;
  }
  bool is_by_vectors(std::size_t leaf) const { return code_[leaf] == as_vectors; }
  const std::string& key() const { return code_; }

 private:
  static constexpr char singly = 126, as_vectors = 127;

  std::string code_;
};

/// Some runs of one lane. It reads all of them before it evaluates any, so that they are in flight
/// together.
class Batch {
 public:
  /// Run `k` starts at `origin` + `first` + `k` * `spacing`. `first` and `spacing` are `int`s.
  struct Places {
    Value origin, first, spacing;
    int runs;
    RunShape run;
    /// If it is set, runs that start this far from `origin` or farther do not exist. They get
    /// the values of the last that does, which takes no branch.
    std::optional<Value> stop{};
  };

  Batch(const Line& line, const LeafReads& reads, const Places& places)
      : line_(line),
        reads_(reads),
        places_(places),
        values_(static_cast<std::size_t>(places.runs * places.run.width),
                NodeIds(line.lines().input.leaves.size(), no_node)) {}

  const Places& places() const { return places_; }
  Value position(int run) const { return places_.origin + offset(run); }
  Value exists(int run) const { return places_.stop ? offset(run) < *places_.stop : Value(true); }

  /// For arrays that other threads write meanwhile: reads only runs that exist, and none where
  /// `is_wanted` is false. The other runs are zeros.
  void mask_reads(const Value& is_wanted) {
    mask_ = Builder::current().snapshot(node_of(is_wanted));
  }

  /// Reads those leaves of a part of the input that it has not read yet.
  void read(const Input& part) {
    for (const AnyView& each : part.leaves) {
      const std::size_t leaf = number_of(each), source = reads_.source(leaf);
      if (values_[0][leaf] != no_node || each.kind == AnyView::Kind::unused) continue;
      if (values_[0][source] == no_node) read(source);
      for (NodeIds& element : values_) element[leaf] = element[source];
    }
  }

  /// Gives a leaf that the launch leaves out one value for each line.
  void set(const AnyView& leaf, const NodeIds& values) {
    for (std::size_t k = 0; k < values_.size(); ++k)
      values_[k][number_of(leaf)] = values[k % values.size()];
  }

  /// The elements of a run, of a part of the input that has been read.
  NodeIds evaluate(const Input& part, int run) const {
    NodeIds elements;
    for (int k = 0; k < places_.run.width; ++k)
      elements.push_back(
          Builder::current().snapshot(node_of(line_.evaluate(part, values_[index(run, k)]))));
    return elements;
  }

 private:
  Value offset(int run) const {
    return run == 0 ? Value(places_.first) : places_.first + run * places_.spacing;
  }
  std::size_t index(int run, int k) const {
    return static_cast<std::size_t>(run) * static_cast<std::size_t>(places_.run.width) +
           static_cast<std::size_t>(k);
  }
  std::size_t number_of(const AnyView& leaf) const {
    return static_cast<std::size_t>(&leaf - line_.lines().input.leaves.data());
  }

  void read(std::size_t leaf) {
    for (int run = 0; run < places_.runs; ++run) {
      const Value start =
          places_.origin +
          (places_.stop ? min(offset(run), *places_.stop - places_.run.positions()) : offset(run));
      const auto read_run = [&] {
        return line_.read(leaf, start, places_.run, reads_.is_by_vectors(leaf));
      };
      const AnyView& view = line_.lines().input.leaves[leaf];
      const bool is_masked = mask_ != no_node && view.kind == AnyView::Kind::array;
      int k = 0;
      for (const NodeId value : is_masked ? read_if(value_of(mask_) && exists(run), *view.type,
                                                    places_.run.width, read_run)
                                          : read_run())
        values_[index(run, k++)][leaf] = value;
    }
  }

  const Line& line_;
  const LeafReads& reads_;
  Places places_;
  NodeId mask_ = no_node;
  std::vector<NodeIds> values_;  ///< Indexed by element, and then by leaf.
};

}  // namespace kiln::detail::untyped
