// The module that kernels import. Names that start with `aotc_` or `Aotc` serve the generated
// entry points and are not for kernels.
module aotc;

#include "operations.slangh"
#include "memory.slangh"
#include "bounds.slangh"
#include "narrow.slangh"
#include "scalars.slangh"
#include "atomics.slangh"
#include "walk.slangh"
#include "indexing.slangh"
#include "tensor.slangh"
#include "texture_tensor.slangh"
#ifdef AOTC_DIFF_TENSORS
#include "gradients.slangh"
#endif
