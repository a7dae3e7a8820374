#include "tables.hpp"

#include <cstring>

namespace aotc::python {
namespace {

// `names` follows the order of the enum.
template <class Enum> Enum to_enum(nb::handle given, std::initializer_list<std::string_view> names) {
  const auto* found = std::find(names.begin(), names.end(), nb::cast<std::string_view>(given));
  if (found == names.end())
    raise(Code::bad_bundle, std::string("the loader's tables hold the unknown word ") + nb::repr(given).c_str());
  return Enum(found - names.begin());
}

Sampler to_sampler(nb::object pair) {
  return {to_enum<Filter>(nb::object(pair[0]), {"nearest", "linear"}),
          to_enum<Address>(nb::object(pair[1]), {"clamp", "repeat", "mirror"})};
}

}  // namespace

template <class T, class Convert> Span<T> KernelTable::keep(nb::handle records, Convert convert) {
  auto items = std::make_shared<std::vector<T>>();
  for (nb::handle record : records) items->push_back(convert(record));
  kept_.push_back(items);
  return *items;
}

const char* KernelTable::keep_text(nb::handle text) {
  auto copy = std::make_shared<std::string>(nb::cast<std::string>(text));
  kept_.push_back(copy);
  return copy->c_str();
}

Dims KernelTable::keep_dims(nb::handle dims) { return keep<int64_t>(dims, to_integer); }

tables::Formula KernelTable::formula(nb::handle record) {
  return {keep_text(record.attr("text")), keep<tables::Term>(record.attr("terms"), [](nb::handle term) {
            const auto op = to_enum<tables::Op>(
                nb::object(term[0]), {"constant", "dimension", "count", "argument", "add", "subtract", "multiply",
                                      "floor_div", "ceil_div", "min", "max"});
            return tables::Term{op, nb::cast<int>(term[1]), nb::cast<int64_t>(term[2])};
          })};
}

// In whole words, with a zero byte after it.
Span<char> KernelTable::keep_code(nb::handle record, nb::handle read_code) {
  const auto content = nb::cast<nb::bytes>(Callback(nb::borrow(read_code))(record));
  auto words = std::make_shared<std::vector<uint32_t>>(content.size() / 4 + 1);
  std::memcpy(words->data(), content.data(), content.size());
  kept_.push_back(words);
  return {reinterpret_cast<const char*>(words->data()), content.size()};
}

tables::Program KernelTable::program(nb::handle variant, tables::Target target, nb::handle read_code) {
  const nb::object record = variant.attr("programs").attr("get")(target == tables::Target::ptx ? "ptx" : "spirv");
  return record.is_none() || target != target_ ? tables::Program() : program(record, read_code);
}

tables::Program KernelTable::program(nb::handle record, nb::handle read_code) {
  std::shared_ptr<tables::Program> fallback;
  if (const nb::object other = record.attr("fallback"); !other.is_none())
    kept_.push_back(fallback = std::make_shared<tables::Program>(program(other, read_code)));
  const Span<char> code = keep_code(record, read_code);
  return {code.begin(),
          code.size(),
          nb::cast<uint32_t>(record.attr("parameter_size")),
          nb::cast<uint32_t>(record.attr("pushed_size")),
          keep<uint32_t>(record.attr("offsets"), [](nb::handle offset) { return nb::cast<uint32_t>(offset); }),
          keep<tables::Move>(record.attr("moves"),
                             [](nb::handle move) {
                               const auto numbers = nb::cast<std::vector<uint32_t>>(move);
                               return tables::Move{numbers.at(0), numbers.at(1), numbers.at(2), numbers.at(3)};
                             }),
          keep<tables::Binding>(record.attr("bindings"),
                                [](nb::handle binding) {
                                  const auto descriptor = to_enum<tables::Descriptor>(
                                      binding.attr("descriptor"), {"buffer", "texel_buffer", "sampled_image",
                                                                   "storage_image", "sampler", "parameters", "report"});
                                  return tables::Binding{descriptor,
                                                         nb::cast<int>(binding.attr("argument")),
                                                         to_sampler(binding.attr("sampler")),
                                                         nb::cast<uint32_t>(binding.attr("offset")),
                                                         nb::cast<uint32_t>(binding.attr("size")),
                                                         nb::cast<bool>(binding.attr("is_non_writable"))};
                                }),
          to_features(record.attr("features")),
          nb::cast<int64_t>(record.attr("shared_memory")),
          keep<tables::CudaImage>(record.attr("images"),
                                  [&](nb::handle image) {
                                    const Span<char> content = keep_code(image, read_code);
                                    return tables::CudaImage{nb::cast<int>(image.attr("architecture")),
                                                             nb::cast<bool>(image.attr("is_cubin")), content.begin(),
                                                             content.size()};
                                  }),
          0,
          fallback.get(),
          nb::cast<bool>(record.attr("has_long_loops")),
          nb::cast<int>(record.attr("wave_size"))};
}

tables::Variant KernelTable::variant(nb::handle record, nb::handle read_code) {
  const auto workgroup = nb::cast<std::vector<uint32_t>>(record.attr("workgroup"));
  return {keep_text(record.attr("label")),
          keep<tables::Argument>(
              record.attr("arguments"),
              [this](nb::handle argument) {
                const auto format = nb::cast<std::optional<std::string>>(argument.attr("format"));
                return tables::Argument{
                    keep_text(argument.attr("name")),
                    to_enum<tables::Kind>(argument.attr("kind"),
                                          {"value", "tensor", "texture", "texture_tensor", "buffer"}),
                    to_enum<tables::Access>(argument.attr("access"), {"read", "write", "read_write", "atomic"}),
                    &to_dtype(argument.attr("dtype")),
                    nb::cast<int>(argument.attr("rank")),
                    keep_dims(argument.attr("inner")),
                    format ? to_format(*format) : Format::none,
                    to_sampler(argument.attr("sampler")),
                    to_enum<tables::Ranks>(argument.attr("ranks"), {"fixed", "mapped", "any"}),
                    nb::cast<bool>(argument.attr("spans_call")),
                    to_enum<tables::Need>(argument.attr("need"), {"required", "optional", "result", "faults"}),
                    nb::cast<int>(argument.attr("primal")),
                    argument.attr("refusal").is_none() ? nullptr : keep_text(argument.attr("refusal")),
                    nb::cast<bool>(argument.attr("writes_copy")),
                    argument.attr("no_copy_if").is_none() ? tables::Formula() : formula(argument.attr("no_copy_if"))};
              }),
          keep<tables::ShapeRule>(record.attr("rules"),
                                  [this](nb::handle rule) {
                                    return tables::ShapeRule{nb::cast<int>(rule[0]), nb::cast<int>(rule[1]),
                                                             formula(nb::object(rule[2]))};
                                  }),
          to_enum<tables::Launch>(record.attr("launch"), {"grid", "groups", "map"}),
          keep<tables::Formula>(record.attr("sizes"), [this](nb::handle size) { return formula(size); }),
          {workgroup.at(0), workgroup.at(1), workgroup.at(2)},
          {program(record, tables::Target::spirv, read_code), program(record, tables::Target::ptx, read_code)},
          nb::cast<int64_t>(record.attr("steps_per_thread")),
          nb::cast<bool>(record.attr("is_one_layout")),
          keep<const char*>(record.attr("faults"), [this](nb::handle text) { return keep_text(text); }),
          keep<tables::Formula>(record.attr("conditions"), [this](nb::handle condition) { return formula(condition); }),
          keep<tables::InPlace>(record.attr("in_place"), [this](nb::handle pair) {
            return tables::InPlace{nb::cast<uint32_t>(pair[0]), nb::cast<uint32_t>(pair[1]),
                                   formula(nb::object(pair[2]))};
          })};
}

KernelTable::KernelTable(nb::handle name, nb::handle variants, tables::Target target, nb::handle read_code)
    : target_(target) {
  kernel = {keep_text(name),
            keep<tables::Variant>(variants, [&](nb::handle record) { return variant(record, read_code); })};
}

}  // namespace aotc::python
