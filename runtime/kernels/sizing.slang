import aotc;

// The group counts of an indirect dispatch. A count past `largest` is a negative one.
void count_groups(Tensor<uint, 0> count, uint largest, uint per_group, uint first, uint3 most, WTensor<uint, 1> groups)
{
    let items = count.load() > largest ? 0 : count.load();
    let needed = items / per_group + uint(items % per_group != 0);
    groups[0] = min(needed - min(needed, first), most.x);
    groups[1] = most.y;
    groups[2] = most.z;
}
