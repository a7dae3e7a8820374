// Slang's own countbits extends the sign of a narrow integer first. Overload resolution prefers these.
module aotc_bits;

[ForceInline] public uint countbits(int8_t value) { return countbits(uint(value) & 0xff); }
[ForceInline] public uint countbits(int16_t value) { return countbits(uint(value) & 0xffff); }
[ForceInline] public vector<uint, N> countbits<let N : int>(vector<int8_t, N> value)
{
    return countbits(vector<uint, N>(value) & 0xff);
}
[ForceInline] public vector<uint, N> countbits<let N : int>(vector<int16_t, N> value)
{
    return countbits(vector<uint, N>(value) & 0xffff);
}
