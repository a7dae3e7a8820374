// What a bundle's generated C functions call.
#pragma once

#include "aotc/aotc.h"
#include "aotc/module.hpp"

namespace aotc::c {

struct Kernels;

aotc_code load(const aotc_device* device, Span<tables::Kernel> tables, Kernels** kernels);
void drop(Kernels* kernels);
bool supports(const Kernels* kernels, const char* name);
aotc_code prepare(const Kernels* kernels);
// The variants have the same value types. Each argument is a handle or points to a value.
aotc_code launch(const Kernels* kernels, size_t kernel, Span<size_t> variants, Arguments arguments);

}  // namespace aotc::c
