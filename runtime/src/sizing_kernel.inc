// Compiled from runtime/kernels by `make generated`.
// spirv/count_groups-9bc1263ec2.spv
constexpr uint32_t code_0[36] = {
    0x7230203, 0x10300, 0x280000, 0x5, 0x0, 0x20011, 0x1, 0x3000e, 0x0, 0x1,
    0x5000f, 0x5, 0x2, 0x6e69616d, 0x0, 0x60010, 0x2, 0x11, 0x1, 0x1,
    0x1, 0x20013, 0x1, 0x30021, 0x3, 0x1, 0x50036, 0x1, 0x2, 0x0,
    0x3, 0x200f8, 0x4, 0x100fd, 0x10038, 0x0};

// count_groups
namespace k0v0 {
constexpr int64_t inner_4[] = {3};
constexpr std::array<Argument, 6> arguments = {{
    {"count", Kind::tensor, Access::read, &dtype_of<::std::uint32_t>, 0, {}, Format::none, {}, Ranks::fixed, false, Need::required, -1, nullptr},
    {"largest", Kind::value, Access::read, &dtype_of<::std::uint32_t>, 0, {}, Format::none, {}, Ranks::fixed, false, Need::required, -1, nullptr},
    {"per_group", Kind::value, Access::read, &dtype_of<::std::uint32_t>, 0, {}, Format::none, {}, Ranks::fixed, false, Need::required, -1, nullptr},
    {"first", Kind::value, Access::read, &dtype_of<::std::uint32_t>, 0, {}, Format::none, {}, Ranks::fixed, false, Need::required, -1, nullptr},
    {"most", Kind::value, Access::read, &dtype_of<::std::uint32_t>, 0, inner_4, Format::none, {}, Ranks::fixed, false, Need::required, -1, nullptr},
    {"groups", Kind::tensor, Access::write, &dtype_of<::std::uint32_t>, 1, {}, Format::none, {}, Ranks::fixed, false, Need::required, -1, nullptr},
}};
constexpr Term size_0[] = {{Op::constant, 0, 1}};
constexpr Formula sizes[] = {{"1", size_0}};
constexpr std::array<uint32_t, 6> spirv_offsets = {8, 12, 16, 20, 24, 36};
constexpr std::array<Move, 0> spirv_moves = {};
constexpr Program spirv = {code_0, 140, 48, 48, spirv_offsets, spirv_moves, {}, feature::none, 0, {}, 0xd6391580, nullptr, false, 0};
constexpr Program ptx = {};
constexpr Variant variant = {"", arguments, {}, Launch::groups, sizes, {1, 1, 1}, {spirv, ptx}, 1, false, {}, {}, {}};
}  // namespace k0v0
constexpr Variant variants_0[] = {k0v0::variant};

constexpr Kernel kernels[] = {
    {"count_groups", variants_0},
};
