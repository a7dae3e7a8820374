// Evaluates the shape and grid formulas that the compiler turned into postfix terms.
#pragma once

#include "aotc/module.hpp"

namespace aotc::detail {

int64_t dimension_of(const tables::Argument& argument, const void* given, int dim);

// Null on success; else why the formula has no value.
const char* evaluate(const tables::Formula& formula, const tables::Variant& variant, Arguments arguments,
                     int64_t& result);

// The inputs of a formula and their values: " (dimension 0 of 'a' is 4)".
std::string describe_inputs(const tables::Formula& formula, const tables::Variant& variant, Arguments arguments);

// Whether it has a value, and that is not negative.
bool holds(const tables::Formula& condition, const tables::Variant& variant, Arguments arguments);
// The same for every run of a graph, which may give its params any value.
bool always_holds(const tables::Formula& condition, const tables::Variant& variant, Arguments arguments,
                  Span<Varying> varying);
bool reads_argument(const tables::Formula& formula, size_t argument);

}  // namespace aotc::detail
