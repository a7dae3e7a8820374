#include "arguments.hpp"

#include <algorithm>

#include "formula.hpp"
#include "message.hpp"
#include "sizing.hpp"

namespace aotc {

using namespace detail;
using tables::Access;
using tables::Argument;
using tables::Kind;
using tables::Ranks;

namespace {

// A ByteAddressBuffer, which takes any dtype. It alone has no rank.
bool is_bytes(const Argument& argument) { return argument.kind == Kind::buffer && argument.rank == 0; }

bool has_type(const Argument& argument, const void* given) {
  switch (argument.kind) {
    case Kind::buffer:
    case Kind::tensor: {
      const Layout& layout = layout_of(given);
      const int rank = outer_rank(argument, layout);
      if (is_bytes(argument)) return true;
      if (argument.ranks == Ranks::fixed ? rank != argument.rank : rank < 0) return false;
      if (argument.ranks == Ranks::any && argument.kind == Kind::tensor &&
          (argument.rank < 0 ? rank > tables::kMaxViewRank : rank != argument.rank))
        return false;
      return layout.dtype->id == argument.dtype->id &&
             Dims(layout.shape + rank, argument.inner.size()) == argument.inner;
    }
    case Kind::texture: {
      const AnyTexture& texture = texture_of(given);
      if (texture.dims().size() != size_t(argument.rank)) return false;
      if (argument.access != Access::read) return texture.format() == argument.format;
      return sample_dtype(texture.format()).id == argument.dtype->id;
    }
    case Kind::texture_tensor:
      return texture_view_of(given).dtype().id == argument.dtype->id &&
             texture_view_of(given).map().rank == argument.rank;
    default: return true;
  }
}

std::string describe_expected(const Argument& argument) {
  if (argument.kind == Kind::texture) {
    if (argument.access != Access::read)
      return join({"a ", argument.rank, "D ", format_name(argument.format), " texture"});
    return join({"a ", argument.rank, "D texture whose format reads as ", argument.dtype->name});
  }
  const bool is_torch_view = argument.ranks == Ranks::any && argument.kind == Kind::tensor;
  std::string text = argument.ranks == Ranks::fixed || (is_torch_view && argument.rank >= 0)
                         ? join({"a rank-", size_t(argument.rank) + argument.inner.size()})
                         : "a";
  text += join({is_view(argument) ? " tensor of " : " texture tensor of ", describe(*argument.dtype)});
  if (is_torch_view && argument.rank < 0) text += join({" with up to ", tables::kMaxViewRank, " dimensions"});
  return argument.inner.empty() ? text : join({text, " whose shape ends in ", argument.inner});
}

std::string describe_given(const Argument& argument, const void* given) {
  if (argument.kind == Kind::texture) {
    const AnyTexture& texture = texture_of(given);
    return join(
        {"a ", texture.dims().size(), "D ", format_name(texture.format()), " texture of shape ", texture.dims()});
  }
  const Layout layout = is_view(argument) ? layout_of(given) : texture_view_of(given).dense_layout();
  return join({"a rank-", layout.rank, is_view(argument) ? " tensor of " : " texture tensor of ",
               describe(*layout.dtype), " with shape ", layout.dims()});
}

Status refuse(Code code, const Argument& argument, std::initializer_list<Part> why) {
  return fail(code, {"argument '", argument.name, "': ", join(why)});
}

Status check_tensor(const Argument& argument, const Layout& layout) {
  int64_t misaligned = layout.offset, largest = 0, dense = layout.dtype->size;
  bool inner_is_dense = true;
  for (int d = layout.rank - 1; d >= 0; --d) {
    if (layout.shape[d] == 1) continue;
    misaligned |= layout.strides[d];
    largest |= layout.shape[d];
    if (d < outer_rank(argument, layout)) continue;
    inner_is_dense &= layout.strides[d] == dense;
    dense *= layout.shape[d];
  }
  if (largest > INT32_MAX && argument.ranks != Ranks::mapped)
    return refuse(Code::unsupported, argument, {"a kernel takes sizes up to ", INT32_MAX, ", got ", layout.dims()});
  if (!inner_is_dense && layout.count() != 0)
    return refuse(Code::wrong_type, argument,
                  {"the last dimensions ", argument.inner,
                   " make up one element and must be "
                   "dense, got byte strides ",
                   Dims(layout.strides, size_t(layout.rank))});
  if (misaligned & (layout.dtype->align - 1) && layout.count() != 0)
    return refuse(Code::wrong_type, argument,
                  {"elements must lie at multiples of ", layout.dtype->align, " bytes, got byte offset ", layout.offset,
                   " and byte strides ", Dims(layout.strides, size_t(layout.rank))});
  if (argument.access == Access::read || argument.access == Access::atomic) return {};
  if (const Overlap found = self_overlap(layout); found != Overlap::no)
    return refuse(Code::overlap, argument,
                  {"an output must not overlap itself, but shape ", layout.dims(), " with byte strides ",
                   Dims(layout.strides, size_t(layout.rank)), found == Overlap::yes ? " does" : " may"});
  return {};
}

Status check_buffer(const Argument& argument, const Layout& layout) {
  if (!layout.is_contiguous())
    return refuse(Code::wrong_type, argument,
                  {"a buffer must be dense, got shape ", layout.dims(), " with byte strides ",
                   Dims(layout.strides, size_t(layout.rank)), "; copy it, or make the parameter a Tensor"});
  if (is_bytes(argument) && (byte_count(layout) | extent_of(layout).begin) % 4 != 0)
    return refuse(Code::wrong_type, argument,
                  {"a byte-address buffer holds whole words, got ", byte_count(layout), " bytes at ", layout.offset});
  return check_tensor(argument, layout);
}

// A gradient has the shape of its primal, or of one element where that is a value.
Status check_gradient(const tables::Variant& variant, Arguments arguments, size_t index) {
  const Argument &gradient = variant.arguments[index], &primal = variant.arguments[size_t(gradient.primal)];
  const void* given = arguments[size_t(gradient.primal)];
  const Dims shape = layout_of(arguments[index]).dims();
  if (const Dims expected = primal.kind == Kind::value ? gradient.inner
                            : given                    ? layout_of(given).dims()
                                                       : shape;
      shape != expected)
    return refuse(Code::wrong_shape, gradient,
                  {"expected the shape of '", primal.name, "', ", expected, ", got ", shape});
  return {};
}

Status check_texture(const DeviceState& device, const Argument& argument, Format format) {
  const FormatSupport support = device.backend->format_support(format);
  if (argument.access != Access::read && !support.writable)
    return refuse(Code::unsupported, argument, {"the device cannot write ", format_name(format), " textures"});
  if (argument.sampler.filter == Filter::linear && !support.linear)
    return refuse(Code::unsupported, argument,
                  {"the device has no linear filtering for ", format_name(format),
                   " textures; use a 16-bit float or 8-bit format, or a nearest sampler"});
  return {};
}

Status check_rule(const tables::ShapeRule& rule, const tables::Variant& variant, Arguments arguments) {
  const Argument& argument = variant.arguments[size_t(rule.argument)];
  const int64_t given = dimension_of(argument, arguments[size_t(rule.argument)], rule.dimension);
  int64_t expected = 0;
  const char* problem = evaluate(rule.size, variant, arguments, expected);
  if (!problem && expected == given) return {};
  const std::string inputs = describe_inputs(rule.size, variant, arguments);
  if (problem) return refuse(Code::wrong_shape, argument, {"the size ", rule.size.text, " ", problem, inputs});
  const std::string value = join({expected});
  return refuse(Code::wrong_shape, argument,
                {"dimension ", rule.dimension, " must be ",
                 value == rule.size.text ? "" : join({rule.size.text, " = "}), value, inputs, ", got ", given});
}

bool same_map(const AxisMap& a, const AxisMap& b) {
  for (int d = 0; d < a.rank; ++d)
    if (a.dims[d].axis != b.dims[d].axis || a.dims[d].step != b.dims[d].step) return false;
  return a.packed_dim == b.packed_dim;
}

// For two arguments on one storage, the first of which is a plain output.
Status check_pair(const Argument& output, const void* written, const Argument& other, const void* given) {
  Overlap found = Overlap::yes;
  bool same = true;
  if (is_view(output)) {
    const Layout first = absolute_layout(*static_cast<const View*>(written));
    const Layout second = absolute_layout(*static_cast<const View*>(given));
    same = same_elements(first, second);
    if (!same || second.count() == 0) found = overlap(first, second);
  } else if (output.kind == Kind::texture_tensor) {
    same = same_map(texture_view_of(written).map(), texture_view_of(given).map());
  }
  if (found == Overlap::no || (same && other.access == Access::read)) return {};
  return refuse(Code::overlap, output,
                {found == Overlap::yes ? "it overlaps '" : "it may overlap '", other.name,
                 "'; an output must be the very same view as an input, or disjoint from every "
                 "other argument"});
}

}  // namespace

Storage* detail::storage_of(const Argument& argument, const void* given) {
  if (!given) return nullptr;
  switch (argument.kind) {
    case Kind::buffer:
    case Kind::tensor: return static_cast<const View*>(given)->storage();
    case Kind::texture: return texture_of(given).storage();
    case Kind::texture_tensor: return texture_view_of(given).texture().storage();
    default: return nullptr;
  }
}

Status detail::check_arguments(const DeviceState& device, const tables::Variant& variant, Arguments arguments) {
  const size_t count = variant.arguments.size();
  for (size_t i = 0; i < count; ++i) {
    const Argument& argument = variant.arguments[i];
    if (!arguments[i] && argument.need != tables::Need::required) continue;
    if (argument.refusal) return refuse(Code::invalid_argument, argument, {argument.refusal});
    if (!arguments[i] && argument.primal >= 0)
      return refuse(Code::invalid_argument, argument, {"it is missing; pass the primal and its gradient as a pair"});
    if (!arguments[i]) return refuse(Code::wrong_type, argument, {"the number does not fit in ", argument.dtype->name});
    if (argument.kind == Kind::value) continue;
    const Storage* storage = storage_of(argument, arguments[i]);
    if (!storage) return refuse(Code::invalid_argument, argument, {empty_handle("argument").message()});
    if (storage->device.get() != &device) return refuse(Code::invalid_argument, argument, {"it is on another device"});
    if (storage->is_read_only && argument.access != Access::read)
      return refuse(Code::invalid_argument, argument, {"the kernel writes it, but the tensor is read-only"});
    if (!has_type(argument, arguments[i]))
      return refuse(Code::wrong_type, argument,
                    {"expected ", describe_expected(argument), ", got ", describe_given(argument, arguments[i])});
    if (argument.kind == Kind::tensor) AOTC_TRY(check_tensor(argument, layout_of(arguments[i])));
    if (argument.kind == Kind::buffer) AOTC_TRY(check_buffer(argument, layout_of(arguments[i])));
    if (argument.primal >= 0) AOTC_TRY(check_gradient(variant, arguments, i));
    if (argument.kind == Kind::texture) AOTC_TRY(check_texture(device, argument, texture_of(arguments[i]).format()));
  }
  for (const tables::ShapeRule& rule : variant.rules) AOTC_TRY(check_rule(rule, variant, arguments));
  for (size_t i = 0; i < count; ++i) {
    const Argument& output = variant.arguments[i];
    if (!arguments[i] || (output.access != Access::write && output.access != Access::read_write)) continue;
    const Storage* storage = storage_of(output, arguments[i]);
    for (size_t j = 0; j < count; ++j)
      if (j != i && shares_memory(storage, storage_of(variant.arguments[j], arguments[j])))
        AOTC_TRY(check_pair(output, arguments[i], variant.arguments[j], arguments[j]));
  }
  if (const int size = count_argument(variant); size >= 0 && is_shared(variant, arguments, size_t(size)))
    return refuse(Code::overlap, variant.arguments[size_t(size)],
                  {"it sizes the launch, so it must not overlap an output; pass a copy of it"});
  return {};
}

Status detail::check_varying(const tables::Variant& variant, const Varying& varying) {
  const Argument& argument = variant.arguments[varying.argument];
  if (argument.kind != Kind::value || int64_t(varying.param->size()) != element_size(argument))
    return refuse(Code::wrong_type, argument, {"the param is not of its type"});
  auto reads = [&](const tables::Formula& formula) { return reads_argument(formula, varying.argument); };
  bool is_size = std::any_of(variant.sizes.begin(), variant.sizes.end(), reads);
  for (const tables::ShapeRule& rule : variant.rules) is_size |= reads(rule.size);
  if (!is_size) return {};
  return refuse(Code::invalid_argument, argument,
                {"a shape or the grid depends on it, so it cannot be a param in a graph; pass a plain number, "
                 "or size the grid from a tensor with `grid: {x: count, max: N}`"});
}

Result<Layout> detail::broadcast_shape(const tables::Variant& variant, Arguments arguments) {
  int64_t sizes[kMaxRank];  // from the last dimension
  int rank = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (variant.arguments[i].ranks != Ranks::mapped || !arguments[i]) continue;
    const Layout& layout = layout_of(arguments[i]);
    const int own = outer_rank(variant.arguments[i], layout);
    for (int d = 0; d < own; ++d) {
      const int64_t size = layout.shape[own - 1 - d];
      if (d >= rank || sizes[d] == 1)
        sizes[d] = size;
      else if (size != 1 && size != sizes[d])
        return refuse(Code::wrong_shape, variant.arguments[i],
                      {"its shape ", Dims(layout.shape, size_t(own)), " does not broadcast with the others: ", "size ",
                       size, " meets ", sizes[d], " at dimension ", -1 - d});
    }
    rank = std::max(rank, own);
  }
  std::reverse(sizes, sizes + rank);
  AOTC_ASSIGN(shape, dense_layout(dtypes::uint8, {sizes, size_t(rank)}));
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = variant.arguments[i];
    if (argument.ranks != Ranks::mapped || !arguments[i] || !argument.spans_call) continue;
    const Layout& layout = layout_of(arguments[i]);
    if (const Dims own(layout.shape, size_t(outer_rank(argument, layout))); own != shape.dims())
      return refuse(Code::wrong_shape, argument,
                    {"an output cannot be broadcast: expected shape ", shape.dims(), ", got ", own});
  }
  return shape;
}

bool detail::is_shared(const tables::Variant& variant, Arguments arguments, size_t argument) {
  auto absolute = [&](size_t i) { return absolute_layout(*static_cast<const View*>(arguments[i])); };
  const Layout& layout = layout_of(arguments[argument]);
  const Storage* storage = storage_of(variant.arguments[argument], arguments[argument]);
  for (size_t i = 0; i < arguments.size(); ++i)
    if (i != argument && variant.arguments[i].access != Access::read &&
        shares_memory(storage_of(variant.arguments[i], arguments[i]), storage) &&
        overlap(absolute(argument), absolute(i)) != Overlap::no)
      return true;
  return self_overlap(layout) != Overlap::no;
}

bool accepts(const tables::Variant& variant, Arguments arguments) {
  for (size_t i = 0; i < variant.arguments.size(); ++i)
    if (arguments[i] && !has_type(variant.arguments[i], arguments[i])) return false;
  return true;
}

std::string describe(const tables::Variant& variant, Arguments arguments) {
  std::string text;
  for (size_t i = 0; i < variant.arguments.size(); ++i)
    if (const Argument& argument = variant.arguments[i]; argument.kind != Kind::value && arguments[i])
      text += join({text.empty() ? "'" : ", '", argument.name, "' as ", describe_given(argument, arguments[i])});
  return text;
}

Status no_variant(const tables::Kernel& kernel, const std::string& given) {
  std::string text = join({kernel.name, ": no variant was built for ", given, ". Built:"});
  for (const tables::Variant& variant : kernel.variants) {
    text += join({"\n  ", variant.label});
    for (const Argument& argument : variant.arguments)
      if (argument.kind != Kind::value && argument.need != tables::Need::faults)
        text += join({"; '", argument.name, "' is ", describe_expected(argument)});
  }
  return {Code::no_variant, text};
}

}  // namespace aotc
