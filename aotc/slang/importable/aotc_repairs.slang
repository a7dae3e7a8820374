// What aotc adds to a source whose derivative is taken. aotc/autodiff/hazards.py and slang/loops.py say where and why.
module aotc_repairs;

// The number of a loop that ran past its bound, or 0.
public static uint aotc_fault = 0;
public void aotc_report(uint loop) { aotc_fault = loop; }

// Slang differentiates a function before it inlines this one, so it keeps a branch on it until then.
[__readNone] public bool aotc_always() { return true; }

public extension<T : IDifferentiable, let N : int> Array<T, N>
{
    [Differentiable] [PreferRecompute] public T aotc_at(int index) { return this[index]; }
}
public extension<T : __BuiltinFloatingPointType, let N : int> vector<T, N>
{
    [Differentiable] [PreferRecompute] public T aotc_at(int index) { return this[index]; }
}
public extension<T : __BuiltinFloatingPointType, let R : int, let C : int> matrix<T, R, C>
{
    [Differentiable] [PreferRecompute] public vector<T, C> aotc_at(int index) { return this[index]; }
}

[__unsafeForceInlineEarly] [OverloadRank(1)] public T aotc_detach<T : IDifferentiable>(T value) { return detach(value); }
[__unsafeForceInlineEarly] public T aotc_detach<T>(T value) { return value; }

// Makes a value come out of a branch. Slang's time would also double with each `if` in a row, but not with a switch.
[__unsafeForceInlineEarly] [OverloadRank(1)] public T aotc_apart<T : IDifferentiable>(T value)
{
    var result = detach(value);
    switch (int(aotc_always()))
    {
    case 1: result = value; break;
    }
    return result;
}
[__unsafeForceInlineEarly] public T aotc_apart<T>(T value) { return value; }

// Calls that change nothing, and stand between a value and its uses.
[Differentiable] [PreferRecompute] public T aotc_same<T : IDifferentiable>(T value) { return value; }
[Differentiable] public void aotc_touch<T : IDifferentiable>(inout T variable) {}
[__readNone] public Index aotc_index<Index>(uint number, Index index) { return index; }

// Marks a loop in IR that is only read.
public void aotc_loop(uint number) { aotc_fault = number; }
