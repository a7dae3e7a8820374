// What the compiler decided about each kernel. Loaders fill these in; the runtime only reads them.
#pragma once

#include "aotc/dtype.hpp"
#include "aotc/format.hpp"
#include "aotc/requirements.hpp"

namespace aotc::tables {

// The newest bundle format that this runtime reads. Loaders list a record's fields in order, so a new field goes last,
// with a default that is right for older bundles.
inline constexpr int kFormatVersion = 3;

// A buffer is a StructuredBuffer or a ByteAddressBuffer, given as a dense tensor.
enum class Kind : uint8_t { value, tensor, texture, texture_tensor, buffer };
// A tensor has the table's rank, is broadcast with the other mapped ones, or is a TensorView, which has
// room for kMaxViewRank dimensions and takes any number of them where the table's rank is -1.
enum class Ranks : uint8_t { fixed, mapped, any };
// An optional argument may be null. The runtime allocates a null result, and supplies the place
// where a kernel reports a fault.
enum class Need : uint8_t { required, optional, result, faults };
enum class Access : uint8_t { read, write, read_write, atomic };

// One step of a formula, in postfix order. `count` is a rank-0 tensor that only the device reads, which the host
// takes to be as large as can be; it comes only as the first term of the size along x.
enum class Op : uint8_t {
  constant,
  dimension,
  count,
  argument,
  add,
  subtract,
  multiply,
  floor_div,
  ceil_div,
  min,
  max
};
struct Term {
  Op op;
  int argument = 0;
  int64_t value = 0;  // the constant, the dimension, or the component of an argument
};
inline constexpr int kMaxFormulaDepth = 32;

struct Formula {
  const char* text;
  Span<Term> terms;
};

// A parameter of the kernel, or one member of a parameter that holds tensors or textures.
struct Argument {
  const char* name;
  Kind kind;
  Access access;
  const DType* dtype;  // as the host holds it; for a texture, the sample type
  int rank;
  Dims inner;       // the dimensions of a vector, matrix or array element
  Format format;    // of a writable texture
  Sampler sampler;  // that a texture is sampled with
  Ranks ranks = Ranks::fixed;
  bool spans_call = false;  // a mapped output or its gradient, which cannot be broadcast
  Need need = Need::required;
  int primal = -1;                // for a gradient, the argument that it belongs to
  const char* refusal = nullptr;  // why it must not be given
  // A backward kernel writes a private copy of it, and leaves what it was given as it is.
  bool writes_copy = false;
  Formula no_copy_if = {};  // if it has terms and is not negative, the kernel only reads the argument
};

struct ShapeRule {
  int argument;
  int dimension;
  Formula size;
};

// An input that need not be copied when it is the very same view as this output, unless the condition is negative.
struct InPlace {
  uint32_t input, output;
  Formula condition;
};

// The descriptor at each Vulkan binding number, from 0. A texel buffer stands in for a texture
// tensor that the kernel writes by single elements, which images cannot do safely. A report is the
// FaultRecord, as r32ui texels.
enum class Descriptor : uint8_t { buffer, texel_buffer, sampled_image, storage_image, sampler, parameters, report };
struct Binding {
  Descriptor descriptor;
  int argument = 0;
  Sampler sampler = {};
  uint32_t offset = 0, size = 0;  // of a uniform buffer within the parameter block
  bool is_non_writable = false;   // the code declares that nothing writes this buffer
};

// Part of a value whose place in the parameter block is laid out by the target's own rules.
struct Move {
  uint32_t argument, from, to, size;
};
inline constexpr uint32_t kScattered =
    UINT32_MAX;  // the offset of an argument that is placed by moves, or takes no room

enum class Target : uint8_t { spirv, ptx };

// The compiler holds kernels to these.
inline constexpr size_t kMaxArguments = 256;
inline constexpr uint32_t kMaxParameterBytes = 16384;
inline constexpr int64_t kMaxElementBytes = 4096;
inline constexpr size_t kMaxMapped = 32;
inline constexpr int kMaxViewRank = 5;
inline constexpr int kMapLoops = 4;  // in one launch of a map kernel; the runtime walks any further ones

// PTX, which ends in a zero byte, or a cubin.
struct CudaImage {
  int architecture;  // 87 for sm_87
  bool is_cubin;
  const void* code;
  size_t code_size;
  uint32_t checksum = 0;  // as in Program
};

// One compiled form of a variant. The parameter block starts with a (first group, thread count)
// pair of words for each launch axis.
struct Program {
  const void* code = nullptr;  // null when the variant was not built for this target
  size_t code_size = 0;
  uint32_t parameter_size = 0;
  uint32_t pushed_size = 0;  // the start of the block that goes in push constants
  Span<uint32_t> offsets;    // of each argument in the parameter block
  Span<Move> moves;
  Span<Binding> bindings;
  Features features = 0;
  int64_t shared_memory = 0;
  Span<CudaImage> images;  // oldest architecture first; `code` is the first
  uint32_t checksum = 0;   // the CRC-32 of embedded code and the zero byte after it; 0 if the loader has checked it
  // The same kernel with every bounds test and no non-writable binding, which also reports a loop that was cut short.
  const Program* fallback = nullptr;
  bool has_long_loops = false;
  int wave_size = 0;  // that it must have, if any
};

enum class Launch : uint8_t { grid, groups, map };

struct Variant {
  const char* label;  // "T=half, RADIUS=2"
  Span<Argument> arguments;
  Span<ShapeRule> rules;
  Launch launch;
  Span<Formula> sizes;  // threads of a grid, or workgroups: x, then y and z where used
  uint32_t workgroup[3];
  Program programs[2];            // by Target
  int64_t steps_per_thread = 1;   // the most elements that a thread of a map kernel may take
  bool is_one_layout = false;     // another variant has the buffer layouts of the other target
  Span<const char*> faults;       // what the kernel can report, numbered from 1
  Span<Formula> conditions = {};  // where one is negative, an index may leave its tensor and the fallback must run
  Span<InPlace> in_place = {};
};

struct Kernel {
  const char* name;
  Span<Variant> variants;
};

}  // namespace aotc::tables
