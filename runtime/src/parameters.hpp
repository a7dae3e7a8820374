// Fills a launch's parameter block, in the order that the generated entry point reads it.
#pragma once

#include "aotc/module.hpp"
#include "device_state.hpp"
#include "loops.hpp"

namespace aotc::detail {

// What is bound for a null argument.
struct StandIns {
  Memory* blank = nullptr;  // for a gradient, and for a view with no elements
  Memory* faults = nullptr;
  const View* group_counts = nullptr;  // and where the device puts the size of a launch
};

class Parameters {
 public:
  Parameters(DeviceState& device, const tables::Variant& variant, const tables::Program& program, Arguments arguments,
             StandIns stand_ins);

  // Everything but the mapped arguments.
  Status bind_fixed();
  // The mapped arguments, which are the operands of `loops` in order, and the loops themselves. Sets `threads`.
  Status bind_mapped(const Loops& loops, int64_t& threads);
  void set_axis(size_t axis, int64_t first_group, int64_t threads);
  // Uses other memory for an argument, all of it.
  void redirect(size_t argument, const View& buffer);

  const StandIns& stand_ins() const { return stand_ins_; }
  const tables::Program& program() const { return program_; }
  // The fastest that suits what is bound so far.
  Form form() const { return form_; }
  Dispatch dispatch(Pipeline* pipeline) const {
    return {pipeline, {uses_, arguments_.size()}, block_, variant_.workgroup, {}, form_};
  }

 private:
  class Writer;

  Status bind_address(size_t argument, Extent extent, int64_t offset, Writer& out);
  Result<bool> bind_gradient_mode(size_t argument, bool is_repeated, bool is_still, Writer& out);
  Status bind_tensor(size_t argument, Writer out);
  void bind_report(size_t argument);
  Status bind_buffer(size_t argument, Writer out);
  Status bind_image(size_t argument, const AnyTexture& texture, Writer& out);
  Status bind_texture_tensor(size_t argument, Writer out);

  DeviceState& device_;
  const tables::Variant& variant_;
  const bool is_ptx_;
  const tables::Program& program_;
  Arguments arguments_;
  StandIns stand_ins_;
  const Form fastest_;
  Form form_ = fastest_;
  Use uses_[tables::kMaxArguments];
  alignas(8) char block_[tables::kMaxParameterBytes];
};

}  // namespace aotc::detail
