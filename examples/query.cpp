// Compiles a query into one kernel, and runs it on a table whose schema is known only at run time:
//
//   query --query "select sum ( price * quantity ) where day < 900 group by flag"
//   query --query "select price * ( 1 - discount ) where quantity = 7"
//
// Columns and literals are arguments. So the same query with other numbers compiles nothing.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <kiln/any.hpp>

#include "support.hpp"

using namespace kiln;

namespace {

/// A value of the host's reference, after C++'s promotions.
using Number = std::variant<int, std::int64_t, float, double>;

double as_double(const Number& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

struct Table {
  /// Adds a column of random numbers from 0 up to `limit`.
  template <class T>
  void add(const std::string& name, double limit) {
    std::vector<T> values(static_cast<std::size_t>(rows));
    for (T& value : values)
      value = static_cast<T>(std::uniform_real_distribution(0.0, limit)(engine));
    const auto array = std::make_shared<const Array<T>>(to_device(values));
    names.push_back(name);
    columns.emplace_back(*array);
    on_host.emplace_back([array, values](std::size_t row) -> Number { return +values[row]; });
  }

  Index rows;
  std::vector<std::string> names{};
  std::vector<AnyView> columns{};
  std::vector<std::function<Number(std::size_t)>> on_host{};  ///< These also own the arrays.
  std::mt19937_64 engine{1};
};

struct Expression {
  std::string op;         ///< "column", "literal", or an operator.
  std::size_t index = 0;  ///< Of the column or the literal.
  std::vector<Expression> operands{};
};

/// `select [sum] VALUE [where FILTER] [group by COLUMN]`, with spaces between all words and signs.
class Query {
 public:
  Query(const std::string& text, const Table& table) : table_(table), words_(text) {
    next();
    expect("select");
    is_sum = accept("sum");
    value = parse(0);
    if (accept("where")) filter = parse(0);
    if (is_sum && accept("group")) {
      expect("by");
      group = column();
      if (table.columns[*group].type() != type_of<std::uint8_t>)
        throw std::invalid_argument("group by takes a column of bytes, such as flag");
    }
    expect("");
  }

  bool is_sum = false;
  Expression value;
  std::optional<Expression> filter;
  std::optional<std::size_t> group;
  std::vector<Number> literals;

 private:
  std::string next() {
    std::string following;
    words_ >> following;
    return std::exchange(word_, following);
  }

  bool accept(const std::string& word) { return word_ == word && (next(), true); }

  void expect(const std::string& word) {
    if (!accept(word))
      throw std::invalid_argument("the query has \"" + word_ + "\" where \"" + word + "\" belongs");
  }

  std::size_t column() {
    const auto found = std::ranges::find(table_.names, word_);
    if (found == table_.names.end())
      throw std::invalid_argument("there is no column \"" + word_ + '"');
    next();
    return static_cast<std::size_t>(found - table_.names.begin());
  }

  /// An expression whose operators bind at least as tightly as those of this level.
  Expression parse(std::size_t level) {
    static const std::vector<std::vector<std::string>> levels{
        {"or"}, {"and"}, {"<", ">", "="}, {"+", "-"}, {"*"}};
    if (level == levels.size()) return parse_operand();
    Expression left = parse(level + 1);
    while (std::ranges::count(levels[level], word_) > 0)
      left = {next(), 0, {left, parse(level + 1)}};
    return left;
  }

  Expression parse_operand() {
    if (accept("(")) {
      Expression inner = parse(0);
      expect(")");
      return inner;
    }
    if (word_.empty() || word_.find_first_not_of("0123456789.") != std::string::npos)
      return {"column", column()};
    const bool is_whole = word_.find('.') == std::string::npos;
    literals.push_back(is_whole ? Number(std::int64_t{std::stoll(next())})
                                : Number(std::stod(next())));
    return {"literal", literals.size() - 1};
  }

  const Table& table_;
  std::istringstream words_;
  std::string word_;
};

/// The compiler. Host `if`s walk the tree, and the operators on `AnyVar`s record the kernel.
struct RowCompiler {
  AnyVar operator()(const Expression& e) const {
    if (e.op == "column") return columns[e.index][row];
    if (e.op == "literal") return literals[e.index];
    const auto a = [&] { return (*this)(e.operands[0]); };
    const auto b = [&] { return (*this)(e.operands[1]); };
    if (e.op == "or") return a() || b();
    if (e.op == "and") return a() && b();  // It loads b's columns only where a holds.
    if (e.op == "<") return a() < b();
    if (e.op == ">") return a() > b();
    if (e.op == "=") return a() == b();
    if (e.op == "+") return a() + b();
    return e.op == "-" ? a() - b() : a() * b();
  }

  const std::vector<AnySpan>& columns;
  const std::vector<AnyVar>& literals;
  const Var<Index>& row;
};

/// The result has a sum for each group, or else a value for each row that passes the filter.
auto compile(const Query& query) {
  const auto body = [&query](std::vector<AnySpan> columns, std::vector<AnyVar> literals,
                             Span<double> result) {
    const Var<Index> row = global_id();
    const RowCompiler evaluate{columns, literals, row};
    Var<double> value = 0;
    if_(row < columns[0].size() && (query.filter ? evaluate(*query.filter) : AnyVar(true)), [&] {
      value = cast<double>(evaluate(query.value));
      if (!query.is_sum) result[row] = value;
      if (query.group) atomic_add(result[columns[*query.group][row]], value);
    });
    if (query.is_sum && !query.group) {
      const Var<double> total = block_reduce(value, std::plus{});
      if_(thread_idx().x == 0, [&] { atomic_add(result[0], total); });
    }
  };
  return kernel(body, {.name = "query", .fma = false});
}

Number interpret(const Expression& e, const Query& query, const Table& table, std::size_t row) {
  if (e.op == "column") return table.on_host[e.index](row);
  if (e.op == "literal") return query.literals[e.index];
  const auto apply = [&]<class A, class B>(A left, B right) -> Number {
    using T = std::common_type_t<A, B>;
    const auto a = static_cast<T>(left), b = static_cast<T>(right);
    if (e.op == "+") return a + b;
    if (e.op == "-") return a - b;
    if (e.op == "*") return a * b;
    if (e.op == "or") return int{a != 0 || b != 0};
    if (e.op == "and") return int{a != 0 && b != 0};
    return int{e.op == "<" ? a < b : e.op == ">" ? a > b : a == b};
  };
  return std::visit(apply, interpret(e.operands[0], query, table, row),
                    interpret(e.operands[1], query, table, row));
}

void check(const std::vector<double>& result, const Query& query, const Table& table) {
  std::vector<double> expected(result.size()), magnitudes(result.size());
  for (std::size_t row = 0; std::cmp_less(row, table.rows); ++row) {
    if (query.filter && as_double(interpret(*query.filter, query, table, row)) == 0) continue;
    const double value = as_double(interpret(query.value, query, table, row));
    std::size_t place = query.is_sum ? 0 : row;
    if (query.group) place = static_cast<std::size_t>(as_double(table.on_host[*query.group](row)));
    expected[place] += value;
    magnitudes[place] += std::abs(value);
  }
  for (std::size_t k = 0; k < result.size(); ++k)
    example::check_near("a result", result[k], expected[k], 1e-9 * magnitudes[k]);
}

void run(const std::string& text, const Table& table) {
  const Query query(text, table);
  std::vector<AnyScalar> literals;
  for (const Number& literal : query.literals)
    literals.push_back(std::visit([](auto value) { return AnyScalar(value); }, literal));

  auto result = zeros<double>(!query.is_sum ? table.rows : query.group ? 256 : 1);
  compile(query)(cover(table.rows, {.block = 256}), table.columns, literals, result);
  const std::vector<double> values = to_host(result);
  check(values, query, table);

  std::printf("%s\n", text.c_str());
  for (std::size_t k = 0, shown = 0; k < values.size() && shown < 5; ++k) {
    if (values[k] == 0 && values.size() > 1) continue;
    std::printf("  %8zu  %.2f\n", k, values[k]);
    ++shown;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  Index rows = example::gpu_or_cpu(1 << 20, 20'000);
  std::string text;
  example::parse_options(argc, argv,
                         {{"--rows", rows, 1 << 28, "the size of the table"},
                          {"--query", text, "one on flag, quantity, day, price and discount"}});
  Table table{rows};
  table.add<std::uint8_t>("flag", 4);
  table.add<std::int16_t>("quantity", 50);
  table.add<int>("day", 2500);
  table.add<std::int64_t>("price", 1e7);
  table.add<float>("discount", 0.1);

  const std::vector<std::string> samples{
      "select sum ( price * discount ) where day > 365 and day < 730 and quantity < 24",
      "select sum ( price * ( 1 - discount ) ) where discount > 0.05 or quantity = 1 group by flag",
      "select price * quantity + day where quantity = 7"};
  for (const std::string& query : text.empty() ? samples : std::vector{text}) run(query, table);
  if (!text.empty()) return 0;

  const auto new_kernels = [] { return cache_stats().compiles + cache_stats().disk_hits; };
  const auto before = new_kernels();
  run("select price * quantity + day where quantity = 8", table);
  example::check(new_kernels() == before, "a query with other numbers needed a new kernel");
} catch (const std::exception& error) {
  return example::report(error);
}
