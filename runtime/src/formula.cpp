#include "formula.hpp"

#include <algorithm>
#include <cstring>

#include "arguments.hpp"
#include "checked.hpp"
#include "message.hpp"

namespace aotc::detail {

using tables::Op;

namespace {

template <class T> int64_t read_as(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return int64_t(value);
}

int64_t integer_of(const tables::Argument& argument, const void* given, Checked& math) {
  switch (argument.dtype->scalar) {
    case Scalar::int8: return read_as<int8_t>(given);
    case Scalar::uint8: return read_as<uint8_t>(given);
    case Scalar::int16: return read_as<int16_t>(given);
    case Scalar::uint16: return read_as<uint16_t>(given);
    case Scalar::int32: return read_as<int32_t>(given);
    case Scalar::uint32: return read_as<uint32_t>(given);
    case Scalar::uint64: return read_as<int64_t>(given) < 0 ? math.add(INT64_MAX, 1) : read_as<int64_t>(given);
    default: return math.add(read_as<int64_t>(given), 0);
  }
}

int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

int64_t input_of(const tables::Term& term, const tables::Variant& variant, Arguments arguments, Checked& math) {
  const tables::Argument& argument = variant.arguments[size_t(term.argument)];
  const void* given = arguments[size_t(term.argument)];
  return term.op == Op::dimension
             ? dimension_of(argument, given, int(term.value))
             : integer_of(argument, static_cast<const char*>(given) + term.value * argument.dtype->size, math);
}

}  // namespace

int64_t dimension_of(const tables::Argument& argument, const void* given, int dim) {
  switch (argument.kind) {
    case tables::Kind::texture: return static_cast<const AnyTexture*>(given)->dims()[size_t(dim)];
    case tables::Kind::texture_tensor: return static_cast<const TextureView*>(given)->map().dims[dim].size;
    case tables::Kind::buffer: return element_count(argument, layout_of(given));
    // A TensorView has a size of 1 past its rank.
    default: return dim < outer_rank(argument, layout_of(given)) ? layout_of(given).shape[dim] : 1;
  }
}

const char* evaluate(const tables::Formula& formula, const tables::Variant& variant, Arguments arguments,
                     int64_t& result) {
  int64_t stack[tables::kMaxFormulaDepth];
  int top = -1;
  Checked math;
  for (const tables::Term& term : formula.terms) {
    if (term.op <= Op::argument) {
      stack[++top] = term.op == Op::constant ? term.value
                     : term.op == Op::count  ? INT64_MAX
                                             : input_of(term, variant, arguments, math);
      continue;
    }
    const int64_t b = stack[top--];
    int64_t& a = stack[top];
    if (b == 0 && (term.op == Op::floor_div || term.op == Op::ceil_div) && !math.overflowed()) return "divides by zero";
    if (math.overflowed()) break;
    switch (term.op) {
      case Op::add: a = math.add(a, b); break;
      case Op::subtract: a = math.add(a, -b); break;
      case Op::multiply: a = math.multiply(a, b); break;
      case Op::floor_div: a = floor_divide(a, b); break;
      case Op::ceil_div: a = -floor_divide(-a, b); break;
      case Op::min: a = std::min(a, b); break;
      default: a = std::max(a, b);
    }
  }
  if (math.overflowed() || top != 0) return "overflows 64 bits";
  result = stack[0];
  return nullptr;
}

bool holds(const tables::Formula& condition, const tables::Variant& variant, Arguments arguments) {
  int64_t margin = 0;
  return !evaluate(condition, variant, arguments, margin) && margin >= 0;
}

bool always_holds(const tables::Formula& condition, const tables::Variant& variant, Arguments arguments,
                  Span<Varying> varying) {
  auto may_change = [&](const Varying& each) { return each.param && reads_argument(condition, each.argument); };
  return holds(condition, variant, arguments) && std::none_of(varying.begin(), varying.end(), may_change);
}

bool reads_argument(const tables::Formula& formula, size_t argument) {
  return std::any_of(formula.terms.begin(), formula.terms.end(), [&](const tables::Term& term) {
    return term.op == Op::argument && size_t(term.argument) == argument;
  });
}

std::string describe_inputs(const tables::Formula& formula, const tables::Variant& variant, Arguments arguments) {
  std::string text;
  Checked math;
  for (const tables::Term& term : formula.terms) {
    if (term.op != Op::dimension && term.op != Op::argument) continue;
    text += text.empty() ? " (" : ", ";
    if (term.op == Op::dimension) text += join({"dimension ", term.value, " of "});
    text +=
        join({"'", variant.arguments[size_t(term.argument)].name, "' is ", input_of(term, variant, arguments, math)});
  }
  return text.empty() ? text : text + ")";
}

}  // namespace aotc::detail
