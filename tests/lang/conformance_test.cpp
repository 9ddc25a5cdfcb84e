// Each construct gives the type and the bits in a kernel that it gives on the host, for each pair
// of types, each form of operand and each place in which code is traced. This builds one share of
// the cases. `./dev conformance` runs them all.
#include <boost/core/demangle.hpp>
#include <random>

#include "conformance/cases.hpp"

#ifndef KILN_CONFORMANCE_SHARE
#define KILN_CONFORMANCE_SHARE 0
#define KILN_CONFORMANCE_SHARES 160
#endif

using namespace kiln;
using namespace conformance;

namespace {

enum class Context { kernel, device_function, parallel_for };

constexpr int rows = 768;  // At least the number of pairs of edge values.
constexpr std::size_t columns_per_kernel = 200;

struct Row {
  Word left, right, result;
};

/// A case in one form, with each pair of operands for which it is defined.
struct Column {
  const Case* what;
  Form form;
  std::vector<Row> rows;
};

std::string describe(const Column& column) {
  using boost::core::demangle;
  return std::string(column.what->name) + " with x of " + demangle(column.what->left.name()) +
         ", y of " + demangle(column.what->right.name()) + ", in form " +
         std::to_string(int(column.form));
}

void add_columns(const Case& what, std::mt19937& random, std::vector<Column>& columns) {
  std::vector<Row> all;
  for (const Word left : what.left_edges()) {
    for (const Word right : what.right_edges()) {
      if (const auto result = what.on_host(left, right)) all.push_back({left, right, *result});
    }
  }
  for (int k = 0; k < form_count && !all.empty(); ++k) {
    const auto form = static_cast<Form>(k);
    if (form >= Form::array_array && !what.has_array_forms) continue;
    if ((has_host_left(form) || has_host_right(form)) && !what.has_host_forms) continue;
    Column column{&what, form, all};
    const Row host = all[random() % all.size()];
    std::erase_if(column.rows, [&](const Row& row) {
      return (has_host_left(form) && row.left != host.left) ||
             (has_host_right(form) && row.right != host.right);
    });
    columns.push_back(std::move(column));
  }
}

Var<Word> trace(const Column& column, Context context, const Var<Word>& x, const Var<Word>& y) {
  const auto compute = [&](const Var<Word>& left, const Var<Word>& right) -> Var<Word> {
    const Result result =
        column.what->in_kernel(column.form, {left, right, column.rows[0].left, column.rows[0].right,
                                             context == Context::device_function});
    if (result.type != column.what->result)
      FAIL_CHECK(describe(column), " has the type ", boost::core::demangle(result.type.name()));
    return result.word;
  };
  return context == Context::device_function ? device_function(compute)(x, y) : compute(x, y);
}

void check_columns(std::span<const Column> columns, Context context) {
  std::vector<Word> operands;
  for (const Column& column : columns) {
    REQUIRE(column.rows.size() <= rows);
    for (std::size_t row = 0; row < rows; ++row) {
      const Row& each = column.rows[row % column.rows.size()];
      operands.insert(operands.end(), {each.left, each.right});
    }
  }
  const auto body = [&](Var<Index> row, Span<const Word> in, Span<Word> out) {
    for (Index k = 0; k < std::ssize(columns); ++k) {
      const Var<Index> at = k * rows + row;
      out[at] = trace(columns[std::size_t(k)], context, in[2 * at], in[2 * at + 1]);
    }
  };
  const auto inputs = to_device(operands);
  auto outputs = empty<Word>(columns.size() * rows);
  if (context == Context::parallel_for) {
    parallel_for(rows, body, inputs, outputs);
  } else {
    kernel([&](Span<const Word> in, Span<Word> out) { body(global_id(), in, out); },
           {.checks = false})({rows / 128, 128}, inputs, outputs);
  }

  const std::vector<Word> results = to_host(outputs);
  for (const Word* got = results.data(); const Column& column : columns) {
    const auto first_wrong = std::ranges::mismatch(column.rows, std::span(got, rows),
                                                   column.what->are_same, &Row::result);
    const auto wanted = first_wrong.in1;
    CHECK_MESSAGE((wanted == column.rows.end()), describe(column), std::hex, ": the bits ",
                  wanted->left, " and ", wanted->right, " give ", *first_wrong.in2, ", not ",
                  wanted->result, std::dec);
    got += rows;
  }
}

}  // namespace

TEST_CASE("a kernel gives the types and the bits that the host gives") {
  const testing::CaughtWarnings misfits;  // Many host values do not fit where they go.
  const std::vector<Case> cases = share_of_cases<KILN_CONFORMANCE_SHARE, KILN_CONFORMANCE_SHARES>();
  std::mt19937 random(KILN_CONFORMANCE_SHARE);
  std::vector<Column> columns;
  for (const Case& each : cases) add_columns(each, random, columns);
  REQUIRE(columns.size() > cases.size());

  for (const Context context : {Context::kernel, Context::device_function, Context::parallel_for}) {
    CAPTURE(int(context));
    for (std::size_t k = 0; k < columns.size(); k += columns_per_kernel)
      check_columns(std::span(columns).subspan(k, std::min(columns_per_kernel, columns.size() - k)),
                    context);
    std::erase_if(columns, [](const Column& column) { return column.form >= Form::array_array; });
  }
  MESSAGE(cases.size(), " cases");
}
