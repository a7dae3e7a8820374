#include "parameters.hpp"

#include <algorithm>
#include <cstring>

#include "arguments.hpp"
#include "checked.hpp"
#include "forms.hpp"
#include "message.hpp"
#include "texels.hpp"
#include "walk.hpp"

namespace aotc::detail {

using tables::Access;
using tables::Kind;
using tables::Ranks;

class Parameters::Writer {
 public:
  Writer(char* at, bool has_pointers) : at_(at), has_pointers_(has_pointers) {}
  void word(int64_t value) { put(uint32_t(value)); }
  // An address or a stride, which is 64 bits wide on PTX.
  void address(int64_t value) { has_pointers_ ? put(value) : word(value); }

 private:
  template <class T> void put(T value) {
    std::memcpy(at_, &value, sizeof value);
    at_ += sizeof value;
  }
  char* at_;
  bool has_pointers_;
};

Parameters::Parameters(DeviceState& device, const tables::Variant& variant, const tables::Program& program,
                       Arguments arguments, StandIns stand_ins)
    : device_(device),
      variant_(variant),
      is_ptx_(device.backend->info().target == tables::Target::ptx),
      program_(program),
      arguments_(arguments),
      stand_ins_(stand_ins),
      fastest_(is_ptx_ ? Form::general : fastest_form(variant)) {
  std::memset(block_, 0, program_.parameter_size);
}

// On SPIR-V an address counts from the start of the bound range, which is the lowest byte that the
// view reaches, aligned down.
Status Parameters::bind_address(size_t argument, Extent extent, int64_t offset, Writer& out) {
  Use& use = uses_[argument];
  use.bytes = {extent.begin & -device_.limits.offset_alignment, std::max<int64_t>((extent.end + 3) & -4, 4)};
  if (const int64_t range = use.bytes.end - use.bytes.begin; range > device_.limits.buffer_range)
    return fail(Code::unsupported,
                {"argument '", variant_.arguments[argument].name, "': the view spans ", range,
                 " bytes, but the device's buffer_range is ", device_.limits.buffer_range, "; launch on slices of it"});
  if (!extent.end) offset = 0;
  out.address(is_ptx_ ? int64_t(use.memory->address) + offset : offset - use.bytes.begin);
  return {};
}

// Whether a gradient was given, and whether each of its elements belongs to one thread. It is still
// when all the steps of a thread land on one element. A private copy may be used up. Gives whether it is summed.
Result<bool> Parameters::bind_gradient_mode(size_t argument, bool is_repeated, bool is_still, Writer& out) {
  enum { absent, exclusive, shared, shared_and_still, private_copy };
  const tables::Argument& gradient = variant_.arguments[argument];
  const bool is_summed = arguments_[argument] && gradient.access == Access::atomic &&
                         (is_repeated || is_shared(variant_, arguments_, argument));
  if (is_summed && gradient.dtype->align == 8)
    return fail(Code::unsupported, {"argument '", gradient.name,
                                    "': a gradient that holds doubles cannot be broadcast or shared, "
                                    "as there is no atomic add for them; expand the input into a tensor of its own"});
  const Storage* storage = storage_of(gradient, arguments_[argument]);
  const int unsummed = !storage ? absent : storage->is_private_copy ? private_copy : exclusive;
  out.word(is_summed ? (is_still ? shared_and_still : shared) : unsummed);
  return is_summed;
}

// A tensor is its address, strides and shape. One of any rank has room for the most, and then its rank.
Status Parameters::bind_tensor(size_t argument, Writer out) {
  static constexpr Layout kAbsent{};
  const tables::Argument& table = variant_.arguments[argument];
  const Layout& layout = arguments_[argument] ? layout_of(arguments_[argument]) : kAbsent;
  const int rank = arguments_[argument] ? outer_rank(table, layout) : 0;
  const int room = table.ranks == Ranks::fixed ? table.rank : tables::kMaxViewRank;
  AOTC_TRY(bind_address(argument, extent_of(layout), layout.offset, out));
  // A load that fails its test still reads the first element of its binding.
  if (rank > 0 && stand_ins_.blank && layout.count() == 0)
    uses_[argument] = {stand_ins_.blank, {0, round_up(element_size(table), 4)}, uses_[argument].written};
  if (rank > 0 && is_dense_when_fast(table) &&
      (layout.offset != uses_[argument].bytes.begin ||
       (layout.strides[rank - 1] != element_size(table) && layout.shape[rank - 1] != 1)))
    form_ = Form::general;
  for (int d = 0; d < room; ++d) out.address(d < rank ? layout.strides[d] : 0);
  for (int d = 0; d < room; ++d) out.word(d < rank ? layout.shape[d] : 1);
  if (table.ranks != Ranks::fixed) out.word(rank);
  if (table.primal >= 0) AOTC_TRY(bind_gradient_mode(argument, true, false, out).status());
  return {};
}

// It is left out where the program does not report, as it would put a barrier between any two launches.
void Parameters::bind_report(size_t argument) {
  auto is_it = [&](const tables::Binding& binding) {
    return size_t(binding.argument) == argument &&
           (binding.descriptor == tables::Descriptor::report || binding.descriptor == tables::Descriptor::buffer);
  };
  const bool has_address = is_ptx_ && program_.offsets[argument] != tables::kScattered;
  const bool is_used = has_address || std::any_of(program_.bindings.begin(), program_.bindings.end(), is_it);
  uses_[argument] = {is_used ? stand_ins_.faults : nullptr, {0, sizeof(FaultRecord)}, true};
  if (has_address) Writer(block_ + program_.offsets[argument], true).address(int64_t(stand_ins_.faults->address));
}

// A buffer is bound exactly, since the kernel can ask for its size. On PTX it is a pointer and a count.
Status Parameters::bind_buffer(size_t argument, Writer out) {
  const Layout& layout = layout_of(arguments_[argument]);
  const Extent extent = extent_of(layout);
  if (extent.end - extent.begin > device_.limits.buffer_range)
    return fail(Code::unsupported,
                {"argument '", variant_.arguments[argument].name, "': it is ", extent.end - extent.begin,
                 " bytes, but the device's buffer_range is ", device_.limits.buffer_range});
  uses_[argument].bytes = extent;
  if (!extent.end) uses_[argument] = {stand_ins_.blank, {0, 1}, uses_[argument].written};  // no binding is empty
  if (!is_ptx_) return {};
  out.address(int64_t(uses_[argument].memory->address) + extent.begin);
  out.address(element_count(variant_.arguments[argument], layout));
  return {};
}

// On PTX an image is its handle, sides and format. On SPIR-V it is a descriptor and takes no room.
Status Parameters::bind_image(size_t argument, const AnyTexture& texture, Writer& out) {
  if (!is_ptx_) return {};
  AOTC_ASSIGN(handle, device_.backend->image_handle(*texture.storage()->memory, variant_.arguments[argument]));
  out.address(int64_t(handle));
  for (uint32_t side : whole_box(texture).size) out.word(side);
  out.word(int(texture.format()));
  return {};
}

Status Parameters::bind_texture_tensor(size_t argument, Writer out) {
  const TextureView& view = *static_cast<const TextureView*>(arguments_[argument]);
  const Box box = whole_box(view.texture());
  AOTC_TRY(bind_image(argument, view.texture(), out));
  out.word(box.size[0] | box.size[1] << 16);
  out.word(view.map().packed_dim);
  for (int d = 0; d < view.map().rank; ++d) {
    out.word(view.map().dims[d].size);
    out.word(view.map().dims[d].axis | view.map().dims[d].step << 2);
  }
  return {};
}

Status Parameters::bind_fixed() {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const tables::Argument& argument = variant_.arguments[i];
    const void* given = arguments_[i];
    if (argument.kind == Kind::value) {
      uses_[i].memory = nullptr;
      if (program_.offsets[i] != tables::kScattered)
        std::memcpy(block_ + program_.offsets[i], given, size_t(element_size(argument)));
      continue;
    }
    if (argument.need == tables::Need::faults) {
      bind_report(i);
      continue;
    }
    const Storage* storage = storage_of(argument, given);
    const bool is_written = argument.access != Access::read || (storage && storage->is_private_copy);
    uses_[i] = {storage ? storage->memory : stand_ins_.blank, {0, 1}, is_written};
    Writer out(block_ + program_.offsets[i], is_ptx_);
    if (argument.kind == Kind::buffer) AOTC_TRY(bind_buffer(i, out));
    if (argument.kind == Kind::texture) AOTC_TRY(bind_image(i, *static_cast<const AnyTexture*>(given), out));
    if (argument.kind == Kind::texture_tensor) AOTC_TRY(bind_texture_tensor(i, out));
    if (argument.kind == Kind::tensor && argument.ranks != Ranks::mapped) AOTC_TRY(bind_tensor(i, out));
  }
  for (const tables::Move& move : program_.moves)
    std::memcpy(block_ + move.to, static_cast<const char*>(arguments_[move.argument]) + move.from, move.size);
  return {};
}

Status Parameters::bind_mapped(const Loops& loops, int64_t& threads) {
  const Walk walk(variant_, arguments_, loops, fastest_ == Form::fast);
  threads = walk.threads;
  form_ = fastest_ == Form::fast && !walk.packs_words ? Form::general : fastest_;
  Writer header(block_ + 8, is_ptx_);
  header.word(loops.count());
  header.word(walk.steps);
  // The kernel divides by each size with a multiply and a shift. The last loop takes what is left.
  for (int loop = 0; loop < tables::kMapLoops - 1; ++loop) {
    const uint64_t size = uint64_t(walk.loops[loop].size);
    uint64_t power = 1;
    while (power < size) power *= 2;
    header.word(int64_t(size));
    header.word(power == size ? 1 : int64_t(((power - size) << 32) / size + 1));
  }
  for (size_t i = 0, operand = 0; i < arguments_.size(); ++i) {
    const tables::Argument& argument = variant_.arguments[i];
    if (argument.ranks != Ranks::mapped) continue;
    Writer out(block_ + program_.offsets[i], is_ptx_);
    AOTC_TRY(bind_address(i, loops.extent(operand), loops.operands[operand].offset, out));
    bool is_repeated = false;
    for (const Loops::Loop& loop : walk.loops) {
      is_repeated |= loop.size > 1 && loop.strides[operand] == 0;
      out.address(loop.strides[operand]);
    }
    if (argument.primal >= 0) {
      const bool is_still = walk.loops[tables::kMapLoops - 1].strides[operand] == 0;
      AOTC_ASSIGN(is_summed, bind_gradient_mode(i, is_repeated, is_still, out));
      form_ = std::min(form_, is_summed ? Form::general : arguments_[i] ? Form::all_gradients : Form::fast);
    }
    ++operand;
  }
  return {};
}

void Parameters::set_axis(size_t axis, int64_t first_group, int64_t threads) {
  Writer out(block_ + 8 * axis, is_ptx_);
  if (first_group != 0 && variant_.launch != tables::Launch::map) form_ = Form::general;
  out.word(first_group);
  out.word(threads);
}

void Parameters::redirect(size_t argument, const View& buffer) {
  uses_[argument].memory = buffer.storage()->memory;
  uses_[argument].bytes = extent_of(buffer.layout());
}

}  // namespace aotc::detail
